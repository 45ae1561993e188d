#!/bin/sh
# find-paths.sh FOLDER first|all: says which of the paths on stdin, one a line, exist.
# For each it prints three fields that end in NUL: the path, its kind and its full path.
# A relative path starts in FOLDER, or else at the top of the checkout that FOLDER is in.
folder=$1
case $folder in \~ | \~/*) folder=$HOME${folder#?} ;; esac
top=$folder
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do
  case $top in */*) top=${top%/*} ;; *) top= ;; esac
done
while IFS= read -r path; do
  case $path in
    /*) full=$path ;;
    \~/*) full=$HOME${path#?} ;;
    *)
      [ -n "$folder" ] || continue
      full=${folder%/}/${path#./}
      [ -e "$full" ] || [ -z "$top" ] || full=$top/${path#./}
      ;;
  esac
  if [ -d "$full" ]; then
    kind=folder
  elif [ ! -f "$full" ]; then
    continue
  elif [ "$2" = first ] && od -An -v -N1024 -tx1 "$full" 2>/dev/null | grep -q 00; then
    kind=binary
  else
    kind="file"
  fi
  printf '%s\000%s\000%s\000' "$path" "$kind" "$full"
  [ "$2" = all ] || break
done
