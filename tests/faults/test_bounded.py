import gc
from types import FunctionType, ModuleType

from conversing import RULEBOOK, Talk, World, instructions

from rehit.recent import Recent


def reachable(root):
    seen, waiting = {id(RULEBOOK)}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            waiting += gc.get_referents(item)
    return len(seen)


def test_ever_new_scopes_prompts_and_refusals_do_not_grow_what_is_learned(monkeypatch):
    """Every bounded map is made tiny, so that whatever still grows is outside them."""
    start = Recent.__init__
    monkeypatch.setattr(Recent, "__init__", lambda self, capacity, weigh=None: start(self, min(capacity, 8), weigh))
    monkeypatch.setattr("rehit.plan.pauses._MOST_WAITING", 8)
    monkeypatch.setattr("rehit.engine.upkeep.MOST_KEPT", 8)
    monkeypatch.setattr("rehit.plan.odds._MOST_OFFERS", 8)
    world = World(rewrite_signed=True)
    world.objects = lambda body: (400, "no") if b"Refuse" in body and b"<context>" in body else None

    def objects_after(numbers):
        for number in numbers:
            tools = [{"name": f"tool{number}", "input_schema": {"type": "object", "properties": {f"p{number}": {}}}}]
            system = instructions(world.now, f"Person {number}")[:15_000]
            talk = Talk(world, key=f"key-{number // 2}", system=system, tools=tools)
            assert talk.say(f"{'Refuse' if number % 4 == 3 else 'Hello'} {number}").is_whole
            assert talk.say("More").is_whole
        return reachable(world.engine)

    early = max(objects_after(range(first, first + 4)) for first in range(0, 64, 4))
    assert objects_after(range(64, 320)) < early + 100
