"""`rehit.warm`."""

import os
from collections.abc import Mapping, Sequence

from rehit.config import load_config
from rehit.engine.warming import Order, Warmed
from rehit.policy import Carrier, Mode
from rehit.warming.once import Warmer
from rehit.warming.samples import Source


def warm(
    *requests: Source,
    upstream: str | None = None,
    dry_run: bool = False,
    long: bool = False,
    model: str | None = None,
    proxy: str | None = None,
    key_variable: str | None = None,
    headers: Mapping[str, str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    mode: Mode | None = None,
    carrier: Carrier | None = None,
    rewrite_signed: bool | None = None,
    share: bool | None = None,
    share_paths: bool | None = None,
    slots: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
) -> Warmed:
    """Write the prefix that real requests will read through rehit. The provider bills it. This call blocks.

    requests: bodies as dicts, or files. The last is warmed; those before it show what varies.
    upstream: `PROFILE=URL`. By default the public API whose format the request has.
    dry_run: only work out the size and the cost.
    long: use the model's long lifetime.
    proxy: a running proxy to warm through. One on the same data folder is found unasked.
    key_variable: holds the key, in place of the provider's usual variable.
    headers: more headers that real requests have, such as `anthropic-beta`.
    The rest are as for `rehit serve`, and by default from its settings.

    Raises `UserError`, with the reason, if warming cannot work or the provider refuses it.
    """
    flags: dict[str, object] = {"upstream": upstream, "data_dir": data_dir and os.fspath(data_dir)}
    flags |= {"mode": mode, "carrier": carrier, "rewrite_signed": rewrite_signed, "slot": slots, "keep": keep}
    flags |= {"share": share, "share_paths": share_paths}
    config = load_config(None, flags, lambda key: "slots" if key == "slot" else key)
    warmer = Warmer(requests, config, proxy=proxy, model=model, key_variable=key_variable, headers=headers)
    return warmer.run(Order(dry_run, long))
