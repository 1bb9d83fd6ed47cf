"""Carry out what a teacher asks, within what the experiment grants it."""

import math

from model_node.serving.episode_runner import EpisodeRunner
from model_node.serving.session import AgentSession
from sage_core.agent_messages import MAX_TEXT, News, Teach
from sage_core.errors import InputError, in_words
from sage_core.setup import read_entry


def teach(runner: EpisodeRunner, teacher: AgentSession, lesson: Teach) -> None:
    """Raises InputError, having done nothing, if the lesson is not allowed."""
    grant, simulation = teacher.agent.teaches, runner.simulation
    if grant is None or lesson.act not in grant.may:
        raise InputError(f'the experiment does not grant this seat "{lesson.act}"')
    if len(lesson.text) > MAX_TEXT:
        raise InputError(f"a teacher's text has at most {MAX_TEXT:,} characters")
    if lesson.act == "intervene":
        entry, document = read_entry(lesson.text)
        with document.locate():
            simulation.arm(entry, f"teacher {teacher.seat.name}")
        return
    own = [s for s in runner.learners if grant.students is None or s.seat.name in grant.students]
    students = [session for session in own if lesson.student in (None, session.seat.name)]
    if not students:
        raise InputError(f"its students are {in_words(session.seat.name for session in own)}")
    if not all(math.isfinite(session.episode_return + lesson.reward) for session in students):
        raise InputError("feedback must be a finite number")
    if lesson.act == "demonstrate":
        if not simulation.world.running:
            raise InputError("no episode is running")
        for student in students:
            if refusal := student.seat.refusal(lesson.values):
                raise InputError(refusal)
    for student in students:
        said = _GIVE[lesson.act](student, lesson)
        simulation.event("taught", f"{teacher.seat.name}: {said}", student.seat.name)


def _feedback(student: AgentSession, lesson: Teach) -> str:
    student.add_reward(lesson.reward)
    return f"feedback {lesson.reward:g}"


def _hint(student: AgentSession, lesson: Teach) -> str:
    student.seat.news.append(News("hint", lesson.text))
    return f"hint: {lesson.text}"


def _demonstrate(student: AgentSession, lesson: Teach) -> str:
    """The teacher's action takes the place of the student's for the next tick."""
    student.actions.override(lesson.values)
    student.seat.news.append(News("demonstration", values=lesson.values))
    return "demonstrates " + in_words(f"{name} = {x:g}" for name, x in lesson.values.items())


_GIVE = {"feedback": _feedback, "hint": _hint, "demonstrate": _demonstrate}
