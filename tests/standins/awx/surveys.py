"""The stand-in AWX's rules for surveys and their answers."""

_TYPES = {"text": str, "textarea": str, "password": str, "multiplechoice": str, "integer": int}


class Refusal(Exception):
    """A field, and what is wrong with it."""


def questions(template):
    return template.get("survey", {}).get("spec", []) if template["survey_enabled"] else []


def _fits(question, answer):
    return type(answer) is _TYPES[question["type"]] and answer in question.get("choices", [answer])


def _check_answer(question, answer):
    if not _fits(question, answer):
        raise Refusal(question["variable"], f"{answer!r} does not answer the question.")


def check_survey(survey):
    variables = [question.get("variable") for question in survey["spec"]]
    if not ({"name", "description"} <= survey.keys() and variables and len(set(variables)) == len(variables)):
        raise Refusal("error", "A survey needs a name, a description, and questions with their own variables.")
    for question in survey["spec"]:
        is_whole = question.get("type") in _TYPES and question.get("question_name") and question.get("variable")
        if not (is_whole and isinstance(question.get("required"), bool)):
            raise Refusal("error", f"{question} is not a question.")
        if question.get("default", "") != "":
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
    """AWX applies each that would pass as an answer, and so an empty text too."""
    return {each["variable"]: each["default"] for each in questions(template) if _fits(each, each.get("default"))}
