"""The one module that knows the model library. It is heavy, so `metering` loads it on first use."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from typing import Any

import orjson
from pydantic import SecretStr, TypeAdapter
from pydantic_ai.direct import model_request
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, UserError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from remit_runner.models.shapes import ModelFailed, Question, Reply, ToolCall, ToolSpec, Usage
from remit_runner.settings import runner_settings
from remit_runner.storable import storable

_RESPONSE = TypeAdapter(ModelResponse)
_PASSING_STATUSES = (408, 409, 429)


def prepare(model: str) -> None:
    """Blocks while the provider's client loads, which must not count as the model's time."""
    try:
        _model(model)
    except UserError as error:
        raise ModelFailed(f"The model is not set up. {error}", is_lasting=True) from None


async def ask(
    model: str, question: Question, *, max_tokens: int, temperature: float | None
) -> Reply:
    settings = ModelSettings(
        max_tokens=max_tokens, timeout=runner_settings().ai_timeout_seconds + 1
    )
    if temperature is not None:
        settings["temperature"] = temperature
    parameters = ModelRequestParameters(function_tools=[*map(_definition, question.tools)])
    if question.form:
        parameters = ModelRequestParameters(
            output_mode="tool", output_tools=[_definition(question.form)], allow_text_output=False
        )
    messages = list(_messages(question))
    async with _failures_named():
        response = await model_request(
            _model(model),
            messages,
            model_settings=settings,
            model_request_parameters=parameters,
        )
    usage = response.usage
    cached = (usage.cache_read_tokens, usage.cache_write_tokens)
    return Reply(
        text=storable(response.text or "").strip(),
        calls=[
            ToolCall(storable(call.tool_name), _arguments(call)) for call in response.tool_calls
        ],
        message=storable(_RESPONSE.dump_python(response, exclude_none=True)),
        usage=Usage(max(0, usage.input_tokens - sum(cached)), usage.output_tokens, *cached),
        is_cut_off=response.finish_reason == "length",
    )


async def embed(model: str, texts: list[str]) -> tuple[list[list[float]], Usage]:
    settings = runner_settings()
    async with _failures_named():
        provider = (
            _openai(settings.ai_embedding_base_url, settings.ai_embedding_api_key)
            if settings.ai_embedding_base_url or settings.ai_provider == "anthropic"
            else _openai(settings.ai_base_url, settings.ai_api_key)
        )
        result = await OpenAIEmbeddingModel(model, provider=provider).embed(
            texts, input_type="document"
        )
    return [list(vector) for vector in result.embeddings], Usage(result.usage.input_tokens, 0)


@lru_cache(maxsize=100)
def _model(name: str) -> Model:
    settings = runner_settings()
    if settings.ai_provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=settings.ai_api_key, base_url=settings.ai_base_url)
        anthropic.client.max_retries = 0
        return AnthropicModel(name, provider=anthropic)
    # Other servers know only `max_tokens`, and would otherwise write past the hold.
    is_openai = settings.ai_provider == "openai"
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    provider = _openai(settings.ai_base_url, settings.ai_api_key)
    return OpenAIChatModel(name, provider=provider, profile=profile)


@cache
def _openai(base_url: str | None, api_key: SecretStr | None) -> OpenAIProvider:
    # OPENAI_API_KEY is for OpenAI alone, and must not go to another server.
    provider = OpenAIProvider(base_url=base_url, api_key=api_key or ("none" if base_url else None))
    # A retry by the client would be a call with no hold.
    provider.client.max_retries = 0
    return provider


def _definition(tool: ToolSpec) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name,
        description=tool.description,
        parameters_json_schema=tool.parameters,
        strict=False,
    )


def _messages(question: Question) -> Iterator[ModelMessage]:
    yield ModelRequest([SystemPromptPart(question.instructions)])
    for prompt, answer in question.history:
        yield ModelRequest([UserPromptPart(prompt)])
        yield ModelResponse([TextPart(answer)])
    yield ModelRequest([UserPromptPart(question.prompt)])
    calls: Iterator[ToolCallPart] = iter(())
    for step in question.steps:
        if step.kind == "model":
            response = _RESPONSE.validate_python(step.message)
            calls = iter(response.tool_calls)
            yield response
        elif step.kind == "action":
            call, result = next(calls), orjson.dumps(step.result).decode()
            yield ModelRequest([ToolReturnPart(call.tool_name, result, call.tool_call_id)])
        else:
            yield ModelRequest([UserPromptPart(f"[Remit] {step.text}")])


def _arguments(call: ToolCallPart) -> Any:
    if not isinstance(call.args, str):
        return storable(call.args or {})
    try:
        return storable(orjson.loads(call.args or "{}"))
    except orjson.JSONDecodeError, RecursionError:
        return storable(call.args)


@asynccontextmanager
async def _failures_named() -> AsyncIterator[None]:
    seconds = runner_settings().ai_timeout_seconds
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ModelFailed(
            f"The model did not answer within {seconds:g} seconds.",
            advice="Take a smaller step, or answer more briefly.",
            may_have_spent=True,
        ) from None
    except ModelHTTPError as error:
        is_busy = error.status_code >= 500 or error.status_code in _PASSING_STATUSES
        # The body stays out: it can quote the operator's key, or the prompt.
        raise ModelFailed(
            f"The model's server answered HTTP {error.status_code} ({type(error).__name__}).",
            hint=None if is_busy else "Check the model's name and REMIT_AI_API_KEY.",
            is_busy=is_busy,
            is_lasting=not is_busy,
        ) from None
    except UserError as error:
        raise ModelFailed(f"The model is not set up. {error}", is_lasting=True) from None
    except (AgentRunError, ValueError) as error:
        raise ModelFailed(
            f"The model's server gave no usable answer ({type(error).__name__}).",
            is_busy=True,
            may_have_spent=True,
        ) from None
