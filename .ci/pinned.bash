# shellcheck shell=bash

# pinned FOLDER pip|npm|conda PACKAGE…
# Installs exactly these packages in a folder of their own, unless it has them already.
pinned() {
    local folder=$1 installer=$2
    shift 2
    [[ $(cat "$folder/pinned" 2>/dev/null) == "$*" ]] && return
    rm -rf "$folder"
    case $installer in
    pip)
        "${PYTHON:-python3}" -m venv "$folder"
        "$folder/bin/pip" install -q "$@"
        ;;
    npm) npm install --silent --no-audit --prefix "$folder" "$@" ;;
    conda) micromamba create -qy -p "$folder" --override-channels -c conda-forge "$@" ;;
    esac
    echo "$*" >"$folder/pinned"
}
