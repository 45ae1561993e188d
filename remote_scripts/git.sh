#!/bin/sh
# git.sh FUNCTION [ARGUMENT...]: git in the current folder. Only `commit_all` changes anything.

unset as_text GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_DIFF_OPTS CDPATH
export GIT_TERMINAL_PROMPT=0 GIT_EDITOR=true
newline='
'

# A repository's configuration can name programs for git to run. After this, `safe_git`
# runs none of them, takes no lock and fetches nothing.
set_up_safe_git() {
  export LC_ALL=C GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none GIT_NO_REPLACE_OBJECTS=1
  set -f
  IFS=$newline
  filters=
  for key in $(git config --name-only --get-regexp '^filter\.' 2>/dev/null); do
    case $key in *=*)
      echo "The filter $key cannot be turned off, because its name has an equals sign." >&2
      exit 1
      ;;
    esac
    filters=$filters$newline-c$newline$key=
  done
}

safe_git() {
  # shellcheck disable=SC2086  # one word on each line
  git $filters -c core.fsmonitor= -c core.hooksPath=/dev/null -c diff.autoRefreshIndex=false \
    -c log.showSignature=false -c core.quotePath=true -c core.safecrlf=false "$@"
}

# operation_in GIT_DIR: prints the merge, rebase or the like that is in progress there.
operation_in() {
  for marker in rebase-merge:rebase rebase-apply:rebase MERGE_HEAD:merge \
    CHERRY_PICK_HEAD:cherry-pick REVERT_HEAD:revert BISECT_LOG:bisect; do
    [ ! -e "$1/${marker%:*}" ] || { echo "${marker#*:}" && return; }
  done
}

# Prints the root, the branch, the head and the operation under way, each ended by NUL.
# Moves to the root, and sets $branch, $head, $git_dir and $common for find_base.
working_tree() {
  set_up_safe_git
  top=$(safe_git rev-parse --show-toplevel && echo .) || exit
  cd "${top%??}" || exit
  git_dir=$(safe_git rev-parse --absolute-git-dir && echo .) || exit
  git_dir=${git_dir%??}
  common=$(safe_git rev-parse --git-common-dir && echo .) || exit
  common=$(cd "${common%??}" && pwd -P && echo .) || exit
  branch=$(safe_git symbolic-ref -q HEAD)
  head=$(safe_git rev-parse -q --verify 'HEAD^{commit}')
  printf '%s\000' "${top%??}" "${branch#refs/heads/}" "$head" "$(operation_in "$git_dir")"
}

# Sets $base and $base_name: the merge base with a task's base, since all that follows it would be
# merged, or else with the nearest of the branches that work starts from.
find_base() {
  fewest=
  for ref in $(
    recorded=refs/heads/$(safe_git config "branch.${branch#refs/heads/}.vaultermBase")
    [ "$recorded" != "$branch" ] && safe_git show-ref -q --verify "$recorded" && printf %s "$recorded" && exit
    [ "$git_dir" = "${common%??}" ] || safe_git --git-dir="${common%??}" symbolic-ref -q HEAD
    safe_git for-each-ref --format='%(refname)' refs/heads/main refs/heads/master refs/heads/trunk \
      refs/heads/develop refs/remotes/origin/HEAD refs/remotes/origin/main refs/remotes/origin/master
  ); do
    [ "$ref" != "$branch" ] || continue
    found=$(safe_git merge-base "$ref" "$head" 2>/dev/null) || continue
    count=$(safe_git rev-list --count "$found..$head") || continue
    if [ -z "$fewest" ] || [ "$count" -lt "$fewest" ]; then
      fewest=$count base=$found base_name=${ref#refs/*/}
    fi
  done
}

# describe_paths SKIP COMMAND...: the first words that the command prints, each after "w", then its
# exit status after "w/". Each word is also taken for a path, without the start that SKIP matches:
# "u" comes before a file that cannot be read, and "s" before sizes and times.
describe_paths() {
  skip=$1
  shift
  # shellcheck disable=SC2016  # for the inner sh
  { "$@"; printf '/%s\000' "$?"; } | head -c 500000 | xargs -0 -n 200 sh -c '
    printf "w%s\000" "$@"
    for word; do
      shift
      path=./${word#$0}
      [ -f "$path" ] || [ -h "$path" ] || continue
      [ -r "$path" ] || [ -h "$path" ] || printf "u%s\000" "$path"
      set -- "$@" "$path"
    done
    printf s
    if stat -c %s . >/dev/null 2>&1; then stat -c "//%s %f %y %z//%n" "$@"
    else stat -f "//%z %p %Fm %Fc//%N" "$@"; fi 2>/dev/null
    printf "\000"' "$skip"
  printf 'end\000'
}

# A submodule has a configuration of its own, so only safe_git may look inside it.
dirty_submodules() {
  for key in $(safe_git config -f .gitmodules --name-only --get-regexp '\.path$' 2>/dev/null); do
    path=$(safe_git config -f .gitmodules "$key")
    case /$path/ in //* | */../*) continue ;; esac
    [ -e "$path/.git" ] && (
      cd "./$path" && set_up_safe_git && safe_git status --porcelain --ignore-submodules=dirty | grep -q .
    ) && printf '%s\000' "$path"
  done
}

# The first files that are marked assume-unchanged or skip-worktree, but for a sparse checkout's gaps.
overlooked_files() {
  safe_git -c core.quotePath=false ls-files -v | grep -a '^[a-zS]' | while IFS= read -r line; do
    case $line in [Ss]*) [ -e "${line#??}" ] || continue ;; esac
    printf '%s\n' "${line#??}"
  done | head -n 4
}

# list_changes SCOPE: the checkout, the base, the index against it, and the files against the index.
list_changes() {
  working_tree
  base=${head:-$(safe_git hash-object -t tree /dev/null)} base_name=
  [ "$1" != branch ] || [ -z "$head" ] || find_base
  printf '%s\000' "$base" "$base_name" "$(overlooked_files)"
  describe_paths '' safe_git diff-index --cached --raw -z -M --ignore-submodules=none "$base" --
  describe_paths '???' safe_git status --porcelain -z -uall --no-renames --ignore-submodules=dirty
  dirty_submodules
  return 0
}

patch_of() {
  kind=$1
  shift
  safe_git --literal-pathspecs -c core.bigFileThreshold="$huge" -c diff.suppressBlankEmpty=false \
    "$kind" -p -U3 --no-ext-diff --no-textconv --no-color --full-index --src-prefix=a/ \
    --dst-prefix=b/ --submodule=short --ignore-submodules=dirty ${as_text:+--text} "$@"
}

# patches BASE HUGE_BYTES [new PATH | moved OLD PATH]... tracked PATH...
# Each part ends with a line of "=" and its exit status.
patches() {
  set_up_safe_git
  base=$1 huge=$2
  shift 2
  while [ "$1" != tracked ]; do
    if [ "$1" = moved ]; then
      patch_of diff-index -M "$base" -- "$2" "$3"
      echo "=$?"
      shift
    elif [ -h "$2" ]; then
      printf 'new file mode 120000\n@@ -0,0 +1 @@\n+%s\n=0\n' "$(readlink "./$2" | paste -s -d ' ' -)"
    else
      path=$2
      [ "$path" != - ] || path=./-
      patch_of diff --no-index -- /dev/null "$path"
      echo "=$(($? > 1))"
    fi
    shift 2
  done
  shift
  [ $# -eq 0 ] || patch_of diff-index --no-renames "$base" -- "$@"
  echo "=$?"
}

text_patches() {
  as_text=yes
  patches "$@"
}

# Prints the paths that have no NUL near their start, which is git's own test for text.
text_files() {
  for path; do
    [ ! -f "./$path" ] || [ "$(head -c 8000 "./$path" | LC_ALL=C tr -cd '\000' | wc -c)" -gt 0 ] ||
      printf '%s\000' "$path"
  done
}

file_text() {
  [ -f "./$1" ] && [ ! -h "./$1" ] && cat "./$1"
}

# commit_all SCOPE HASH...: commits every change, if the list of them still has one of these hashes.
commit_all() {
  now=$(list_changes "$1" | git hash-object --stdin --no-filters) || exit
  case " $* " in *" $now "*) ;; *) exit 75 ;; esac
  message=$(cat) && new=$(mktemp) || exit
  trap 'rm -f "$new"' EXIT
  git ls-files -z -o --exclude-standard >"$new"
  xargs -0 git --literal-pathspecs add -N -- <"$new" 2>/dev/null
  # With -a, a commit that fails leaves what was staged as it was.
  git commit -q -a -m "$message" >&2 && git rev-parse --short HEAD && return
  # New files become untracked again, or .gitignore could not keep them out of the next commit.
  git update-index -z --force-remove --stdin <"$new"
  return 1
}

"$@"
