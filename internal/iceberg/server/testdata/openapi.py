"""Holds a server's answers against the OpenAPI description of Iceberg's REST catalog, and prints each fault.

Usage: openapi.py [FILE] < ANSWERS

The answers are checked against the client that Apache Polaris generates from the description,
and also against the description itself if FILE is Iceberg's rest-catalog-open-api.yaml.
"""

import ast
import inspect
import json
import re
import sys
from typing import Any

from apache_polaris.sdk.catalog import ApiClient, IcebergCatalogAPI, IcebergConfigurationAPI


def matches(template: str, path: str) -> bool:
    return re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template.replace("/{prefix}", "")), path) is not None


def by_status(responses: dict[str, Any], status: int) -> Any:
    return responses[str(status) if str(status) in responses or status < 500 else "5XX"]


def generated_operations() -> list[tuple[str, str, dict[str, str | None]]]:
    """The client has an operation's method, path and types of answers only in its source."""
    operations = []
    for api in IcebergCatalogAPI, IcebergConfigurationAPI:
        source = inspect.getsource(sys.modules[api.__module__])
        for types, method, path in re.findall(
            r"_response_types_map: [^=]+= (\{.*?\}).*?method='(\w+)',\s+resource_path='(.*?)'", source, re.S
        ):
            operations.append((method, path, ast.literal_eval(types)))
    return operations


def check_generated(operations: list[tuple[str, str, dict[str, str | None]]], answer: dict[str, Any]) -> None:
    types = next(types for method, path, types in operations if method == answer["method"] and matches(path, answer["path"]))
    model = by_status(types, answer["status"])
    if model and answer["method"] != "HEAD":
        ApiClient().deserialize(answer["body"], model, answer["type"])
    elif answer["body"]:
        raise ValueError("it should have no body")


def check_described(description: dict[str, Any], answer: dict[str, Any]) -> None:
    import jsonschema

    methods = next(methods for path, methods in description["paths"].items() if matches(path, answer["path"]))
    responses = {str(status): response for status, response in methods[answer["method"].lower()]["responses"].items()}
    response = by_status(responses, answer["status"])
    if "$ref" in response:
        response = description["components"]["responses"][response["$ref"].split("/")[-1]]
    if "content" in response and answer["method"] != "HEAD":
        schema = response["content"][answer["type"]]["schema"] | {"components": description["components"]}
        jsonschema.Draft202012Validator(schema).validate(json.loads(answer["body"]))


def main() -> None:
    checks: list[tuple[Any, Any]] = [(check_generated, generated_operations())]
    for file in sys.argv[1:]:
        import yaml

        with open(file) as text:
            checks.append((check_described, yaml.safe_load(text)))
    for answer in json.load(sys.stdin):
        for check, against in checks:
            try:
                check(against, answer)
            except Exception as error:
                print(check.__name__, answer["method"], answer["path"], answer["status"], repr(str(error)[:1000]))


main()
