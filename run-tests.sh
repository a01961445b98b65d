#!/bin/sh
# Sets up what the tests need in .venv and .tools, then runs pytest with the given arguments.
# Needs Python 3.14. Node.js 26 and Chromium are used if present.
set -eu
cd "$(dirname "$0")"

[ -d .venv ] || python3.14 -m venv .venv
.venv/bin/python -m pip install --quiet uv  # it unpacks torch several times as fast as pip
.venv/bin/uv pip install --quiet --python .venv --editable ".[dev]"

# Blender's module is built for Python 3.13 alone. uv finds or fetches one; the variable lets it
# see one of pyenv's.
if [ -z "${GAMBOL_BLENDER:-}" ] &&
    PYENV_VERSION=3.13 .venv/bin/uv venv --quiet --allow-existing --no-project --python 3.13 .tools/blender &&
    .venv/bin/uv pip install --quiet --python .tools/blender bpy==5.3.1; then
    export GAMBOL_BLENDER="$PWD/.tools/blender/bin/python"
fi
if command -v npm >/dev/null; then
    npm install --silent --no-save --prefix .tools gltf-validator@2.0.0-dev.3.10
    export NODE_PATH="$PWD/.tools/node_modules"
fi
# Chromium also brings the X libraries that Blender's module links to.
if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    apt-get install -y -qq chromium libgl1 libsm6 libxi6 libxkbcommon0 libxrender1 libxxf86vm1 >/dev/null
fi

exec .venv/bin/python -m pytest "$@"
