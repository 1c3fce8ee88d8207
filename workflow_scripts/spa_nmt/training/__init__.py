"""The fairseq plug-in, and the loop that drives fairseq's trainer. Nothing else imports fairseq."""
