"""The routes. A handler is a plain function of the service, the job and the request's fields."""
