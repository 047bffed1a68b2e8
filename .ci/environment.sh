# use_environment NAME PACKAGE...: puts these conda-forge packages on PATH, installing them once.
# Packages named pip:NAME come from PyPI. ENVIRONMENT is set to their folder.
use_environment() {
  local prefix="${XDG_CACHE_HOME:-$HOME/.cache}/warrant/$1" package conda=() pip=()
  shift
  if [[ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]]; then
    command -v micromamba >/dev/null || {
      echo "micromamba is needed: https://mamba.readthedocs.io" >&2
      return 1
    }
    for package; do
      if [[ $package == pip:* ]]; then pip+=("${package#pip:}"); else conda+=("$package"); fi
    done
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${conda[@]}"
    if ((${#pip[@]})); then
      "$prefix/bin/python" -m pip install --quiet --root-user-action ignore "${pip[@]}"
    fi
    echo "$*" >"$prefix/.packages"
  fi
  export PATH="$prefix/bin:$PATH"
  ENVIRONMENT=$prefix
}

# Puts Python and the peers on PATH, builds warrant, and exports its path as WARRANT.
use_peers() {
  use_environment peers python=3.11 pytorch-cpu=2.13 pip \
    pip:transformers==5.27.1 pip:sentence-transformers==6.3.0 pip:onnx pip:onnxruntime pip:pytest
  local manifest="$(dirname "${BASH_SOURCE[0]}")/../Cargo.toml" read_target='import json, sys; print(json.load(sys.stdin)["target_directory"])'
  cargo build --locked --manifest-path "$manifest"
  WARRANT="$(cargo metadata --no-deps --format-version 1 --manifest-path "$manifest" | python -c "$read_target")/debug/warrant"
  export WARRANT
}
