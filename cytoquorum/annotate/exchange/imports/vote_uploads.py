"""The jobs behind the page that imports votes: preview, import and undo."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import Folder
from cytoquorum.analysis.progress import Progress
from cytoquorum.analysis.text_files import MAX_TABLE_BYTES
from cytoquorum.analysis.votes.layout import Layout, Role
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.jobs import task
from cytoquorum.annotate.exchange.imports import withdrawals
from cytoquorum.annotate.items.image_uploads import images_to_come, uploaded_folder
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Import

if TYPE_CHECKING:
    from cytoquorum.analysis.votes.answers import Reading
    from cytoquorum.annotate.exchange.imports.previews import Preview


OF_THE_ANSWERS = "kind", "map_question", "question", "round"


def _read(study: Study, folder: Folder, options: ReadOptions, progress: Progress) -> Reading:
    from cytoquorum.analysis.votes.reading import vote_files_among
    from cytoquorum.annotate.exchange.imports.question_matching import read_for

    progress("Reading the votes", 0, 0)
    wanted = set(vote_files_among([file.name for file in folder.others]))
    files = [file for file in folder.others if file.name in wanted or len(folder.others) == 1]
    if not files:
        raise InputError("There is no table in that. Votes come as CSV, TSV, xlsx or JSON.")
    if sum(file.size for file in files) > MAX_TABLE_BYTES:
        raise InputError(f"That is over {MAX_TABLE_BYTES >> 20:,} MB of votes. Import them in several goes.")
    return read_for(study, [file.as_source() for file in files], options)


@task("imports.preview", Queue.FILES, "Checking the votes", template="vote_imports/preview.html")
def preview_upload(
    job: Job, progress: Progress, *, upload: str, options: dict[str, Any], ignore_folders: bool = False
) -> Preview:
    """Say what an import would do, or what has to be asked first. The study stays as it is."""
    from cytoquorum.annotate.exchange.imports.previews import doubt, preview_of
    from cytoquorum.annotate.exchange.imports.study_imports import is_blank
    from cytoquorum.annotate.exchange.imports.unpacking import unpack
    from cytoquorum.annotate.exchange.imports.vote_matching import match_votes

    read_options = ReadOptions(**options)
    try:
        with uploaded_folder(job.study, upload) as folder:
            if export := unpack(folder, progress):
                count = export.votes.rows.height if export.votes else 0
                return {"export": {"item_count": len(export.items), "votes": count, "blank": is_blank(job.study)}}
            votes = _read(job.study, folder, read_options, progress)
        match = match_votes(job.study, votes, read_options, ignore_folders=ignore_folders)
    except ChoiceNeeded as needed:
        return doubt(needed)
    except InputError as error:
        return {"error": str(error)}
    return preview_of(job.study, votes, match)


def corrected(
    preview: Job,
    *,
    column: str = "",
    role: Role | None = None,
    turn: bool = False,
    ignore_folders: bool | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """The arguments with which that preview's files are read again. `changes` are fields of `ReadOptions`."""
    options, cells = dict(preview.arguments["options"]), (preview_upload.result_of(preview) or {}).get("cells")
    if role or turn:
        if not cells or (role and column not in filter(None, cells["columns"])):
            raise InputError("The preview has no such column." if cells else "These files are no plain table.")
        layout = Layout(**cells["layout"])
        layout = layout.with_role(column, role) if role else layout
        # What was said about the old reading's answers need not fit the new one's.
        options = {name: value for name, value in options.items() if name not in OF_THE_ANSWERS}
        options |= asdict(layout.turned() if turn else layout)
    options |= changes
    ReadOptions(**options)  # refuses what makes no sense
    folders = {} if ignore_folders is None else {"ignore_folders": ignore_folders}
    return preview.arguments | folders | {"options": options}


@task("imports.add", Queue.FILES, "Importing votes", template="vote_imports/done.html")
def import_upload(
    job: Job,
    progress: Progress,
    *,
    upload: str,
    options: dict[str, Any],
    add_labels: bool = True,
    ignore_folders: bool = False,
) -> dict[str, list[str]]:
    """`add_labels` suits the page, whose preview has asked of each label whether it is new."""
    from cytoquorum.annotate.exchange.imports.study_imports import import_export
    from cytoquorum.annotate.exchange.imports.unpacking import unpack
    from cytoquorum.annotate.exchange.imports.vote_imports import import_votes

    study, read_options = job.study, ReadOptions(**options)
    with uploaded_folder(study, upload) as folder:
        if export := unpack(folder, progress):
            lines = import_export(slug=study.slug, by=job.by, export=export, progress=progress)
        else:
            votes = _read(job.study, folder, read_options, progress)
            lines = import_votes(
                study=study,
                by=job.by,
                votes=votes,
                options=read_options,
                add_labels=add_labels,
                ignore_folders=ignore_folders,
                progress=progress,
            )
    uploads.discard(study, upload)
    return {"lines": lines + images_to_come(study)}


@task("imports.clear", Queue.FILES, "Clearing away an import", keep=False)
def clear_import(job: Job, progress: Progress, *, batch: int) -> None:
    withdrawals.clear_away(batch=job.study.imports.get(pk=batch), by=job.by, progress=progress)


def undo_import(batch: Import, *, by: User | None) -> None:
    with writing():
        withdrawals.withdraw(batch=batch, by=by)
        clear_import.enqueue(batch.study, by=by, batch=batch.pk)
