#!/bin/sh
# Rebuilds the copy of three.js that the studio and .html previews use. Needs Node.js.
set -eu
web=$(cd "$(dirname "$0")/../src/gambol/formats/web" && pwd)
work=$(mktemp -d)
cp "$(dirname "$0")/three-entry.js" "$work"
cd "$work"
npm install three@0.188.0 esbuild
npx esbuild three-entry.js --bundle --minify --format=iife --global-name=THREE --legal-comments=none \
  --banner:js="/* three.js 0.188.0, MIT licence: see three.LICENSE. Copyright 2010-2026 three.js authors. */" \
  --outfile="$web/three.min.js"
cp node_modules/three/LICENSE "$web/three.LICENSE"
