"""Pieces of the requests that rehit makes of its own accord."""

from rehit.prompt import Json, WireName

_WHOLE_REPLIES = {
    ":streamGenerateContent": ":generateContent",
    ":streamRawPredict": ":rawPredict",
    "/invoke-with-response-stream": "/invoke",
}


def unstreamed(path: str) -> str:
    streaming = next((ending for ending in _WHOLE_REPLIES if path.endswith(ending)), None)
    return path.removesuffix(streaming) + _WHOLE_REPLIES[streaming] if streaming else path


def message_of(wire: WireName, role: str, text: str) -> Json:
    if wire == "gemini":
        return {"role": role, "parts": [{"text": text}]}
    message = {"role": role, "content": text}
    return {"type": "message", **message} if wire == "responses" else message
