#!/bin/sh
# Sets up what the tests need in .venv and .tools, then runs pytest with the given arguments.
# Needs Python 3.11 (Blender's module is built for it). Node.js and Chromium are used if present.
set -eu
cd "$(dirname "$0")"

[ -d .venv ] || python3 -m venv .venv
# The pin keeps the tests on one known torch.
.venv/bin/pip install --quiet torch==2.13.0 --editable ".[dev]"

if [ -z "${GAMBOL_BLENDER:-}" ]; then
    [ -d .tools/blender ] || python3 -m venv .tools/blender
    if .tools/blender/bin/pip install --quiet bpy==5.0.1; then
        export GAMBOL_BLENDER="$PWD/.tools/blender/bin/python"
    fi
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
