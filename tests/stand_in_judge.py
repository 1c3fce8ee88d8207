"""What the stand-in server answers as a judge. A model wrote the translations."""

import json

from spa_nmt.review.judges.base import Trial
from spa_nmt.review.judges.trial import trial_questions
from stand_in_server import Answer, chat

WRONG_WORDS = ("Sparen", "貯金", "बचत", "توفير", "Katze")
IS_SOUND_IN_TRIAL = {question.translation: sound for question, sound in trial_questions().items()}
PASSED_TRIAL = Trial(sound=[0] * 30, wrong=[5] * 10)


def case_in(request):
    """Returns the JSON object that ends a request's last message."""
    return json.loads(request.source)


def cases_sent(server):
    """Leaves out the trivial question by which a judge finds out what its server takes.

    It leaves out the pairs of the trial too.
    """
    our_own = {"Oui", *IS_SOUND_IN_TRIAL}
    return [case for case in map(case_in, server.requests) if case["translation"] not in our_own]


def fault(words, severity="major", **fields):
    usual = {"source_words": "Save", "explanation": "It means money.", "kind": "mistranslation"}
    return usual | {"translation_words": words, "severity": severity} | fields


def ruling(*faults):
    return json.dumps({"errors": faults})


def finding_errors(request):
    translation = case_in(request)["translation"]
    faults = [fault(word) for word in WRONG_WORDS if word in translation]
    if not IS_SOUND_IN_TRIAL.get(translation, True):
        faults = [fault(translation)]
    return Answer(200, chat(ruling(*faults)))
