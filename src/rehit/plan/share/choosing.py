"""Decides whether a request is shared. No budget and nothing learned has a say, or teammates would disagree."""

from rehit.plan.declared import compile_spans, find_spans
from rehit.plan.job import Job
from rehit.plan.layout import Layout, Share
from rehit.plan.reasons import Restraint
from rehit.plan.share.arrangement import arrangement_for
from rehit.policy import Policy


class Sharing:
    def __init__(self, policy: Policy) -> None:
        self.is_on = (policy.share or policy.share_paths) and policy.mode == "optimize"
        self._policy, self._kept = policy, compile_spans(policy.keep)

    def choose(self, job: Job, held: Layout | None, *, is_refused: bool) -> tuple[Layout | None, Restraint]:
        """Return the shared layout, or else None and what holds it back. `held` is the conversation's own."""
        kept = held if held and held.share else None
        if not self.is_on or not job.rules.caches or (kept and job.prompt.signed):
            return kept, Restraint.NONE
        share = self._share_for(job)
        if arrangement_for(job, share).own is None:
            return kept, Restraint.NONE
        restraint = Restraint.REFUSED if is_refused else self._restraint(job, held)
        return kept if restraint else Layout(share=share), restraint

    def _share_for(self, job: Job) -> Share:
        prompt, rules = job.prompt, job.rules
        return Share(
            paths=self._policy.share_paths,
            as_parts=rules.max_markers > 0 or prompt.wire == "gemini",
            moves_attribution=prompt.attributed and not rules.drops_attribution,
            kept=tuple(find_spans(self._kept, [text.text for text in prompt.system])),
        )

    def _restraint(self, job: Job, held: Layout | None) -> Restraint:
        prompt = job.prompt
        if job.rules.binds_reasoning and not self._policy.rewrite_signed:
            return Restraint.SHARE_BOUND
        if prompt.signed and held is not None:
            return Restraint.SHARE_LATE
        if prompt.compacts:
            return Restraint.SHARE_COMPACTED
        return Restraint.MAY_BE_STORED if prompt.stored else Restraint.NONE
