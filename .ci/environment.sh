# use_environment NAME PACKAGE...: puts these conda-forge packages on PATH, installing them once.
# Packages named pip:NAME come from PyPI.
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
}
