"""The API's reference, drawn from its OpenAPI document."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Response

from toolwear_services.console.request_context import CurrentContext

router = APIRouter()


@router.get("/api")
def reference(context: CurrentContext) -> Response:
    document = context.request.app.openapi()
    calls = [
        {
            "method": method.upper(),
            "path": path,
            "about": call["description"],
            "fields": _fields(call, document),
        }
        for path, methods in document["paths"].items()
        for method, call in methods.items()
    ]
    return context.page("reference.html", calls=calls)


def _fields(call: Mapping[str, Any], document: Mapping[str, Any]) -> list[tuple[str, bool, str]]:
    """Each one's name, whether it is required, and what it takes."""
    asked = [each for each in call.get("parameters", ()) if each["in"] == "query"]
    fields = [(each["name"], each["required"], _takes(each["schema"])) for each in asked]
    if body := call.get("requestBody", {}).get("content", {}).get("application/json"):
        schema = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
        required = schema.get("required", ())
        fields += [(name, name in required, _takes(field)) for name, field in schema["properties"].items()]
    return fields


def _takes(schema: Mapping[str, Any]) -> str:
    first = schema.get("anyOf", [schema])[0]
    kind = " | ".join(first.get("enum", ())) or first.get("format") or first.get("type", "")
    return f"{kind}. {schema['description']}" if "description" in schema else kind
