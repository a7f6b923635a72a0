"""News from a watch becomes a task that waits for approval. No model is asked."""

from collections.abc import Callable
from functools import partial

from common.bus.client import Bus
from common.bus.journal import Journal
from common.home import Home
from common.ids import derived_id
from common.messages.person import Submitted
from common.messages.scout import Finding, NewsFound, NewsMatched, SearchRequested
from common.tier import Tier
from common.watches import Watches


def proposal_work(tier: Tier) -> dict[str, Callable[[], object]]:
    """A worker for each watch whose latest news has not been compared with its repository."""
    work: dict[str, Callable[[], object]] = {}
    for news in tier.board.standing.values():
        if isinstance(news, NewsFound):
            matched = tier.board.standing.get(f"matched:{news.watch}")
            poll, upto = (matched.poll, matched.upto) if isinstance(matched, NewsMatched) else ("", 0)
            if poll != news.poll:
                work[f"proposals:{news.poll}"] = partial(_match, tier.home, news, upto)
    return work


def _match(home: Home, news: NewsFound, after: int) -> None:
    from architect.upgrades import upgrades

    # They belong to no task, so a restart does not replay them; the journal has them all.
    events = [envelope.open() for envelope in Journal(home).read(after, types=[Finding.__name__])]
    findings = [event.body for event in events if isinstance(event.body, Finding) and event.body.watch == news.watch]
    watch = Watches(home).get(news.watch)
    with Bus(home, "architect") as bus:
        for task, spec, cited in upgrades(watch, findings) if watch else ():
            search = SearchRequested(task=task, search=derived_id(task, "recall"), sources=(), recall=cited)
            bus.post(Submitted(task=task, spec=spec), key=f"proposal/{task}")
            bus.post(search, key=f"proposal/{task}/quotes")
        bus.publish(NewsMatched(watch=news.watch, poll=news.poll, upto=events[-1].seq if events else after))
