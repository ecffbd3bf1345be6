"""The OpenAPI schema as a page. Swagger UI would load its code from another site."""

from html import escape
from typing import Any


def reference_page(schema: dict[str, Any]) -> str:
    """Each operation with its parameters."""
    sections = []
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            rows = [(each["name"], _about(each)) for each in operation.get("parameters", [])]
            rows += [("body", operation["requestBody"]["description"])] if "requestBody" in operation else []
            listed = "".join(f"<dt>{escape(name)}</dt><dd>{escape(about)}</dd>" for name, about in rows)
            sections.append(
                f"<section><h2><code>{method.upper()} {escape(path)}</code></h2>"
                f"<p>{escape(operation.get('description', ''))}</p><dl>{listed}</dl></section>"
            )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>structrec API</title>'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        '<link rel="stylesheet" href="static/app.css">'
        '<main class="reference"><h1>structrec API</h1>'
        f'<p>The results are described in <a href="openapi.json">openapi.json</a>.</p>{"".join(sections)}</main>'
    )


def _about(parameter: dict[str, Any]) -> str:
    schema = parameter["schema"]
    choices = f" One of {', '.join(schema['enum'])}." if "enum" in schema else ""
    default = f" Default: {str(schema['default']).lower()}." if "default" in schema else ""
    return str(parameter.get("description", "")).replace("`", "") + choices + default
