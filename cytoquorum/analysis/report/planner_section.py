"""The planner's section: what other numbers of votes would give."""

from typing import TYPE_CHECKING

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.consensus import KNOWN
from cytoquorum.analysis.agreement.planner import Plan
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.figures.chart import BLUE, GREY, ORANGE, Chart
from cytoquorum.analysis.report.blocks import COUNT, Section, Table
from cytoquorum.analysis.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def planner_section(analysis: Analysis) -> Section | None:
    if not analysis.coefficients.items:
        return None
    if analysis.first_votes:
        return Section("planner", "Planning votes", _what_stopping_spent(analysis))
    # It plans for a consensus, which a panel with another rule is not after.
    if analysis.final.rule != BINOMIAL or (plan := analysis.plan) is None or not plan.panels:
        return None
    columns = [("More votes on each", COUNT), ("Votes in all", COUNT), ("Images expected to settle", COUNT)]
    rows = [[step.each, step.votes, step.settled] for step in plan.more_votes]
    note = "A forecast, which takes further observers to be like the present ones."
    tables = [Table("more-votes", "More votes on the images without a consensus", columns, rows, note)] if rows else []
    return Section("planner", "Planning votes", _sentences(plan), [_panel_sizes(plan)], tables)


def _what_stopping_spent(analysis: Analysis) -> list[str]:
    found, said = analysis.consensus, []
    if (ended := found.closed & (found.votes > 0)).any():
        each = found.votes[ended].mean()
        said.append(f"Voting has ended on {counted(ended.sum(), 'image')}, after {each:.1f} votes each.")
    if analysis.stops and (waiting := ~found.closed & (found.status != KNOWN)).any():
        votes = analysis.stops.boundary.votes_wanted_by(analysis.tallies[waiting]).sum()
        said.append(f"Still open: {counted(waiting.sum(), 'image')}, for at least {counted(votes, 'more vote')}.")
    return [*said, "Other panel sizes can't be forecast from these votes, because only the hard images got many."]


def _sentences(plan: Plan) -> list[str]:
    said = []
    if early := plan.early_stopping:
        said.append(
            f"Stopping early ({early.boundary.describe()}) would have taken {early.votes_per_item:.1f} votes an "
            f"image instead of {early.full_votes_per_item:.1f}, and settled about {early.settled:,.0f} images."
        )
        said.append(
            f"With all the votes, about {early.unconfirmed:,.0f} of those are disputed, and about "
            f"{early.missed:,.0f} others are settled."
            if round(early.unconfirmed) or round(early.missed)
            else "All the votes settle the same ones."
        )
    if useful := [step for step in plan.more_votes if step.settled >= 0.5]:
        step = max(useful, key=lambda step: step.settled / step.votes)
        said.append(
            f"Images without a consensus: {plan.open_items:,}. Settling them all takes at least "
            f"{plan.fewest_more_votes:,} more votes, if all of those agree. With {step.each} more on each "
            f"({step.votes:,} in all), expect about {step.settled:,.0f} to reach consensus."
        )
    return said


def _panel_sizes(plan: Plan) -> Chart:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.axhline(plan.items, color=GREY, linestyle="--", linewidth=0.9, label="All images")
        sizes, settled = [panel.observers for panel in plan.panels], [panel.settled for panel in plan.panels]
        axes.plot(sizes, settled, color=BLUE, linewidth=0.9, alpha=0.5)
        for forecast, face, name in [(False, BLUE, "Drawn from these votes"), (True, "white", "Forecast")]:
            if points := [(panel.observers, panel.settled) for panel in plan.panels if panel.forecast == forecast]:
                axes.plot(*zip(*points, strict=True), "o", color=BLUE, markerfacecolor=face, label=name, clip_on=False)
        if early := plan.early_stopping:
            axes.plot(early.votes_per_item, early.settled, "D", color=ORANGE, label="Early stopping")
        axes.set(xlabel="Votes for each image", ylabel="Images with a consensus", ylim=(0, 1.05 * plan.items))
        axes.locator_params(integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y")
        figure.legend(loc="outside upper right", ncols=2)

    reading = (
        "The images that a panel of each size would settle. The line zigzags because the limit rises in whole votes, "
        "so one more observer can settle fewer images."
    )
    rows = [[panel.observers, panel.limit, panel.settled, "yes" if panel.forecast else "no"] for panel in plan.panels]
    header = ["observers", "limit", "settled", "forecast"]
    return Chart("panel-sizes", "What a panel of another size would settle", reading, header, rows, draw)
