"""Text for the client: errors formatted from their template and code, and a summary of options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string.templatelib import Template

from daaf.app.form import get_label
from daaf.app.options import SETTING_FIELDS, FusionOptions
from daaf.app.storage import FileStore, StoredFile
from daaf.core.regions import Region
from daaf.errors import AlignmentError, DaafError, Parameter, format_template

_FILE_DESCRIPTIONS = {"infrared": "thermal image", "visible": "visible image", "rig": "rig"}
_SWAP_REMEDY = "If the two images are reversed, press Swap"
_ALIGNMENT_REMEDY = "If the two images are a pair, align them by hand"
_REMEDIES = {
    "inputs_swapped": _SWAP_REMEDY,
    "unknown_palette": _SWAP_REMEDY,
    "rig_size_mismatch": "Remove the rig",
}


@dataclass(frozen=True)
class ErrorFormatter:
    """Formats the errors of one request. No message shows a server path.

    Attributes:
        store: The server's files.
        files: The request's uploads, by the name of their form field.
    """

    store: FileStore
    files: Mapping[str, StoredFile] = field(default_factory=dict)

    def format_for_api(self, error: DaafError | OSError) -> str:
        """Format one line that names form fields and the client's own file names."""
        file_names = {str(file.path): file.filename for file in self.files.values()}
        return self._format_message(_get_template(error), file_names, use_labels=False)

    def format_for_ui(self, error: DaafError | OSError) -> str:
        """Format sentences that name the web UI's controls and files, and any remedy."""
        file_names = {
            str(file.path): f"the {_FILE_DESCRIPTIONS.get(name, 'file')} “{file.filename}”"
            for name, file in self.files.items()
        }
        message = self._format_message(_get_ui_template(error), file_names, use_labels=True)
        remedy = _find_remedy(error)
        return " ".join(to_sentence(text) for text in (message, remedy) if text)

    def _format_message(
        self, template: Template, file_names: Mapping[str, str], use_labels: bool
    ) -> str:
        def format_value(value: object) -> str | None:
            match value:
                case Parameter() if use_labels:
                    return f"“{get_label(value)}”"
                case Path() | str() if str(value) in file_names:
                    return file_names[str(value)]
                case Path():
                    return value.name
                case tuple() if all(isinstance(item, int) for item in value):
                    return "x".join(map(str, value))  # A size or a shape.
                case Region():
                    return ",".join(map(str, value.coordinates))
                case tuple() | list():
                    return ", ".join(format_value(item) or str(item) for item in value)
                case OSError(strerror=str(reason)):
                    return reason
            return None

        # Another library's message can have a path inside its text.
        return self.store.redact_paths(format_template(template, format_value))


def to_sentence(text: str) -> str:
    """Capitalize `text` and end it with a period, unless it is a question."""
    return _capitalize_first(text) + ("" if text.endswith("?") else ".")


def summarize_options(options: FusionOptions, registration_description: str) -> list[str]:
    """List how the pair was registered, the model, and each setting that is not at its default."""
    registration = _capitalize_first(registration_description)
    if options.adjustment:
        changes = [f"{name} {value:g}" for name, value in vars(options.adjustment).items() if value]
        registration += f", then adjusted: {', '.join(changes)}"
    return [
        registration,
        f"Model {options.model_name}",
        *(
            f"{get_label(name)} {_format_setting(value)}"
            for name, value in options.settings.get_non_defaults().items()
            if name in SETTING_FIELDS and not isinstance(value, tuple)  # Regions have a table.
        ),
    ]


def _get_template(error: DaafError | OSError) -> Template:
    return error.template if isinstance(error, DaafError) else t"file system error: {error}"


def _get_ui_template(error: DaafError | OSError) -> Template:
    """Replace the messages whose advice is about function arguments."""
    match error:
        case DaafError(code="unknown_palette", values={"source": source}):
            return (
                t"{source} is a color image in no known thermal palette; if it is thermal, "
                t"use the radiometric file, or export it in gray or iron"
            )
        case DaafError(code="inputs_swapped", values={"source": source}):
            return t"{source} appears to hold thermal data"
        case DaafError(
            code="no_embedded_visible" | "embedded_visible_blank", values={"source": source}
        ):
            return t"{source} has no usable embedded visible image; add one"
    return _get_template(error)


def _find_remedy(error: object) -> str | None:
    """Look up the remedy for `error`, or for the error that it wraps."""
    if isinstance(error, AlignmentError):
        return _ALIGNMENT_REMEDY
    if isinstance(error, DaafError):
        return _REMEDIES.get(error.code) or _find_remedy(error.values.get("error"))
    return None


def _format_setting(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
