"""The stand-in AWX's rules for surveys and their answers."""

_TYPES = {"text": str, "textarea": str, "password": str, "multiplechoice": str, "integer": int}


class Refusal(Exception):
    """A field, and what is wrong with it."""


def questions(template):
    return template.get("survey", {}).get("spec", []) if template["survey_enabled"] else []


def _check_answer(question, answer):
    if type(answer) is not _TYPES[question["type"]] or answer not in question.get("choices", [answer]):
        raise Refusal(question["variable"], f"{answer!r} does not answer the question.")


def check_survey(survey):
    variables = [question.get("variable") for question in survey["spec"]]
    if not ({"name", "description"} <= survey.keys() and variables and len(set(variables)) == len(variables)):
        raise Refusal("error", "A survey needs a name, a description, and questions with their own variables.")
    for question in survey["spec"]:
        is_whole = question.get("type") in _TYPES and question.get("question_name") and question.get("variable")
        if not (is_whole and isinstance(question.get("required"), bool)):
            raise Refusal("error", f"{question} is not a question.")
        if "default" in question:
            _check_answer(question, question["default"])


def check_answers(template, answers, *, complete=True):
    asked = {question["variable"]: question for question in questions(template)}
    for variable, question in asked.items():
        if variable in answers:
            _check_answer(question, answers[variable])
        elif complete and question["required"]:
            raise Refusal(variable, "The answer is missing.")
    if answers.keys() - asked.keys() and not template["ask_variables_on_launch"]:
        raise Refusal("extra_vars", "The template asks for no other variables.")


def defaults(template):
    return {question["variable"]: question["default"] for question in questions(template) if "default" in question}
