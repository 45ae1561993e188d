#!/bin/sh
# tasks.sh FUNCTION [ARGUMENT...]: the worktrees of the repository that holds the current folder.
# This file is appended to git.sh. Long writes run under detach.sh. Each field of an answer ends with NUL.
# shellcheck disable=SC2154  # $newline and $scratch come from git.sh and detach.sh
# shellcheck disable=SC2015,SC2016,SC2030,SC2031  # "checks || refuse"; text for an inner sh; subshells

# Prints each argument as a field.
say() {
  printf '%s\000' "$@"
}

# refuse SENTENCE [DETAIL]: the last field is then the message.
refuse() {
  printf '\000%s\n%s' "$1" "${2-}"
  exit 70
}

# run_or_refuse SENTENCE COMMAND...: if the command fails, the end of its output is the detail.
run_or_refuse() {
  sentence=$1
  shift
  "$@" >"$scratch/output" 2>&1 || refuse "$sentence" "$(grep -v '^hint:' "$scratch/output" | tail -n 8)"
}

# for_each_path SCRIPT [WORD]: runs the script for each NUL-ended $path on stdin, with WORD as $0.
for_each_path() {
  xargs -0 sh -c "for path; do $1
done; :" "${2:-sh}"
}

# Sets $common, and $main: the main checkout, or a bare repository's own folder.
open_repository() {
  common=$(LC_ALL=C git rev-parse --git-common-dir && echo .) || exit
  common=$(cd "${common%??}" && pwd -P && echo .) || exit
  common=${common%??}
  main=${common%/.git}
}

# Sets $base for $branch, or to nothing if $branch is itself a base and not a task.
find_task_base() {
  base=$(git config "branch.$branch.vaultermBase") || {
    case $branch in main | master | trunk | develop) return ;; esac
    base=$(git --git-dir="$common" symbolic-ref -q HEAD) || base=HEAD
    base=${base#refs/heads/}
  }
  [ "$base" != "$branch" ] || base=
}

# Sets $checkout to the folder where $base is checked out, if it is.
find_checkout() {
  checkout=$(git for-each-ref --format='%(worktreepath)' "refs/heads/$base" && echo .)
  checkout=${checkout%.}
  checkout=${checkout%"$newline"}
  # For a submodule, git names its own folder.
  [ "$checkout" != "$common" ] || checkout=$(git -C "$common" rev-parse --show-toplevel 2>/dev/null)
}

# list_tasks [counted]: four fields for the repository, and seven for each task.
list_tasks() {
  open_repository
  here=$(git rev-parse --show-toplevel 2>/dev/null && echo .)
  say "$main" "${here%??}" "$(git config vaulterm.setup >/dev/null && echo set)" "$(git config vaulterm.setup)"
  # Without -z, which is recent, a path may go on for several lines.
  git worktree list --porcelain | {
    part=start first=yes
    while IFS= read -r line; do
      case $part:$line in
        start:*) folder=${line#worktree } branch='' part=path ;;
        path:'HEAD '* | path:bare) part=details ;;
        path:*) folder=$folder$newline$line ;;
        details:'branch '*) branch=${line#branch refs/heads/} ;;
        details:)
          [ -n "$first" ] || (describe_task "$@") </dev/null 2>/dev/null
          part=start first=
          ;;
      esac
    done
  }
}

describe_task() {
  find_task_base
  [ -n "$base" ] || return
  counts='' changed='' state=''
  if ! [ -f "$folder/.git" ] || ! cd "$folder"; then
    state=missing
  elif [ $# -gt 0 ]; then
    set_up_safe_git
    state=$(operation_in "$(git rev-parse --absolute-git-dir)")
    counts=$(safe_git rev-list --left-right --count "refs/heads/$base...HEAD")
    changed=$(safe_git status --porcelain -uall --no-renames --ignore-submodules=dirty | grep -c '')
  fi
  say "$folder" "$branch" "$base" "${counts##*[!0-9]}" "${counts%%[!0-9]*}" "$changed" "$state"
}

# plan_task NAME: checks the name, and sets $base and $source, the checkout to copy files from.
plan_task() {
  open_repository
  source=$(git rev-parse --show-toplevel 2>/dev/null && echo .)
  source=${source%??}
  git_dir=$(git rev-parse --absolute-git-dir)
  branch=$(git symbolic-ref -q HEAD) || {
    in_progress=$(operation_in "$git_dir")
    [ -z "$in_progress" ] || refuse "A $in_progress is under way in $source. Finish it first."
    refuse "$source has a detached head, so a task would have no branch to return to. Switch to a branch first."
  }
  branch=${branch#refs/heads/} base=
  [ "$git_dir" = "$common" ] || find_task_base
  if [ -z "$base" ] || [ "$base" = HEAD ]; then base=$branch; else source=; fi
  if [ -z "$source" ]; then
    find_checkout
    source=$checkout
    [ -d "$source" ] || source=$main
  fi
  git show-ref -q --verify "refs/heads/$base" ||
    refuse "$base has no commit yet, and a task starts from one."
  problem=
  [ "$(git check-ref-format --branch "$1" 2>/dev/null)" = "$1" ] && [ "${1:-@}" != @ ] || problem=invalid
  # Git cannot have both fix and fix/login.
  [ -n "$problem" ] || problem=$(git for-each-ref --format='%(refname:lstrip=2)' "refs/heads/${1%%/*}" |
    while read -r other; do
      [ "${other#"$1"/}" = "$other" ] && [ "${1#"$other"/}" = "$1" ] && [ "$other" != "$1" ] ||
        printf 'taken %s\n' "$other"
    done | head -n 1)
  say "$problem" "$base"
}

# create_task NAME: adds the folder, and remarks on what the task lacks.
create_task() {
  plan_task "$1"
  [ -z "$problem" ] || return 0
  # Beside the repository, unless that is in another checkout or cannot be written.
  parent=${main%.git}.tasks
  if ! [ -w "${main%/*}/" ] || git -C "${main%/*}/" rev-parse 2>/dev/null; then
    parent=$HOME/${parent##*/}
  fi
  wanted=$parent/$(printf %s "$1" | LC_ALL=C tr / -)
  folder=$wanted number=1
  while [ -e "$folder" ] || [ -h "$folder" ]; do
    number=$((number + 1))
    folder=$wanted-$number
  done
  run_or_refuse "The branch $1 could not be made." git branch --no-track "$1" "refs/heads/$base"
  git config "branch.$1.vaultermBase" "$base"
  remarks=
  if ! git worktree add -q "$folder" "$1" >"$scratch/output" 2>&1; then
    output=$(tail -n 4 "$scratch/output")
    [ -f "$folder/.git" ] || {
      git branch -q -D "$1"
      refuse "The task's folder could not be made." "$output"
    }
    remarks="The post-checkout hook failed. $output$newline"
  fi
  cd "$source" || exit
  output=$(copy_included 2>&1 | head -n 3)
  [ -z "$output" ] || remarks="${remarks}Not all of .worktreeinclude was copied: $output$newline"
  [ -z "$( (set_up_safe_git; safe_git status --porcelain --ignore-submodules) | head -n 1)" ] ||
    remarks="${remarks}It starts from the last commit of $base, without the uncommitted changes.$newline"
  [ ! -f "$folder/.gitmodules" ] || git config vaulterm.setup | grep -q submodule ||
    remarks="${remarks}Its submodules are empty until you run: git submodule update --init"
  cd "$folder" && say "$(pwd -P)" "$remarks"
}

copy_included() {
  [ -f .worktreeinclude ] || return 0
  git ls-files -z -o -i --exclude-from=.worktreeinclude | git check-ignore -z --stdin | for_each_path '
    case $path in */) continue ;; esac
    to=$0/$path
    [ -e "$to" ] || [ -h "$to" ] || { { [ -d "${to%/*}" ] || mkdir -p "${to%/*}"; } && cp -pP "./$path" "$to"; }
  ' "$folder"
}

# open_task FOLDER: moves there, if git has it as a linked worktree of this repository.
open_task() {
  open_repository
  folder=$1
  [ -e "$folder" ] ||
    refuse "The folder $folder is gone. Its branch is untouched, and \`git worktree prune\` takes it off the list."
  cd "$folder" && git_dir=$(git rev-parse --absolute-git-dir 2>/dev/null) || git_dir=
  # shellcheck disable=SC3013  # every sh in use has -ef
  [ ! -h "$folder" ] && [ "${git_dir%/*}" = "$common/worktrees" ] &&
    [ "$(git rev-parse --show-toplevel)" -ef . ] &&
    (cd "$git_dir" && [ "$(cat gitdir)" -ef "$folder/.git" ]) ||
    refuse "Git does not list $folder as this task's folder, so it was left alone."
  branch=$(git symbolic-ref -q HEAD)
  branch=${branch#refs/heads/}
  name=${branch:-${folder##*/}}
  find_task_base
  [ -n "$base" ] || refuse "$folder now has $branch checked out, which is no task."
  base_ref=refs/heads/$base
  git show-ref -q --verify "$base_ref" || base_ref=
}

changes() {
  git --no-optional-locks status --porcelain -uall --no-renames --ignore-submodules=dirty "$@"
}

# for_each_ignored SCRIPT [WORD]: runs the script for each ignored file or folder, those of submodules too.
# $cache is set for a folder that a tool can make again.
for_each_ignored() {
  find . -name node_modules -prune -o -name .git -prune -print0 | for_each_path '
    [ "$path" = ./.git ] || git --git-dir="$path" rev-parse 2>/dev/null || continue
    git -C "${path%.git}" -c core.fsmonitor= --no-optional-locks status --porcelain -z -uall \
      --no-renames --ignore-submodules --ignored=matching | xargs -0 sh -c "$0" "${path%.git}"
  ' 'for entry; do case $entry in "!! "*) printf "%s\000" "$0${entry#???}" ;; esac; done' |
    LC_ALL=C sort -z | for_each_path '
      case $path in */node_modules/ | */__pycache__/) cache=yes ;; *) cache= ;; esac
      case $path in */) [ ! -f "$path/CACHEDIR.TAG" ] && [ ! -f "$path/pyvenv.cfg" ] || cache=yes ;; esac
      path=${path%/}
    '"$1" "${2-}"
}

# Changes whenever the branch, its commits, the index or the contents of an uncommitted file do.
fingerprint() {
  {
    say "$branch" "$base" "$(operation_in "$git_dir")"
    git rev-parse HEAD
    git rev-list HEAD ${base_ref:+"^$base_ref"} --
    git ls-files -s -z
    changes -z | for_each_path '
      printf "%s\n" "$path" >&2
      path=./${path#???}
      if [ -h "$path" ]; then readlink "$path" >&2; elif [ -f "$path" ]; then printf "%s\000" "$path"; fi
    ' | xargs -0 cksum /dev/null 2>&1 | sort # sort holds the sums back until the names are out
  } 2>&1 | git hash-object --stdin
}

# Prints why the folder must stay: something in it that no ref of this repository could hold.
removal_obstacle() {
  [ ! -e "$git_dir/locked" ] || echo "It is locked. \`git worktree unlock\` allows its removal."
  case $newline$(git worktree list --porcelain) in *"${newline}worktree $folder/"*)
    echo "Another checkout lies inside its folder."
    ;;
  esac
  unpushed='rev-list -n 1 --ignore-missing HEAD refs/stash --branches --not --remotes --'
  find . -path ./.git -prune -o -name .git -prune -print0 | for_each_path '
    path=${path%/.git} kind=submodule
    git --git-dir="$path/.git" rev-parse 2>/dev/null || continue
    ! git check-ignore -q "$path" || kind="ignored repository"
    [ -z "$(git -C "$path" -c core.fsmonitor= --no-optional-locks status --porcelain -unormal 2>&1; git -C "$path" $0 2>&1)" ] ||
      printf "The %s %s has work that is not pushed.\n" "$kind" "${path#./}"
  ' "$unpushed"
  [ ! -d "$git_dir/modules" ] || find "$git_dir/modules" -name objects -prune -print0 | for_each_path '
    [ -z "$(git --git-dir="${path%/*}" --work-tree=. $0 2>/dev/null)" ] ||
      printf "The submodule in %s has commits that are not pushed.\n" "${path%/*}"
  ' "$unpushed"
  git -c core.quotePath=false ls-files -s | LC_ALL=C sed -n 's/^160000 [0-9a-f]* 0.//p' |
    while IFS= read -r path; do
      [ -e "$path/.git" ] || [ -z "$(ls -A "./$path" 2>/dev/null)" ] ||
        printf 'The submodule %s was never set up, so git cannot see the files in it.\n' "$path"
    done
}

check_removable() {
  why=$(removal_obstacle | head -n 1)
  [ -z "$why" ] || refuse "$name was not discarded. $why"
}

check_mergeable() {
  in_progress=$(operation_in "$git_dir")
  [ -z "$in_progress" ] || refuse "A $in_progress is under way in $name. Finish or abort it there, and merge again."
  [ -n "$branch" ] || refuse "$name has a detached head. Switch to a branch there first."
  [ -z "$(git ls-files -u)" ] || refuse "$name has unresolved conflicts. Resolve them there first."
  [ -n "$base_ref" ] ||
    refuse "There is no branch to merge $name into. Name one with: git config branch.$branch.vaultermBase BRANCH"
  why=$(removal_obstacle | grep -a '^The submodule' | head -n 1)
  [ -z "$why" ] || refuse "$name was not merged. $why"
  [ -n "$(changes)" ] || ! git merge-base --is-ancestor HEAD "$base_ref" ||
    refuse "$name has nothing that $base lacks. Discard it if you are done with it."
  check_base
}

check_base() {
  for file in "$common"/rebase-*/head-name "$common"/worktrees/*/rebase-*/head-name; do
    [ ! -f "$file" ] || [ "$(cat "$file")" != "$base_ref" ] ||
      refuse "$name was not merged, because a rebase of $base is under way."
  done
  find_checkout
  [ -n "$checkout" ] || {
    [ -z "$(git for-each-ref --format='%(worktreepath)' "$base_ref")" ] && return
    refuse "$name was not merged, because git does not say where $base is checked out."
  }
  dir=$(git -C "$checkout" rev-parse --absolute-git-dir 2>/dev/null) ||
    refuse "$name was not merged, because $base is checked out in $checkout, which is gone."
  in_progress=$(operation_in "$dir")
  [ -z "$in_progress" ] || refuse "$name was not merged, because a $in_progress is under way in $checkout."
  uncommitted=$(cd "$checkout" && changes)
  [ -n "$uncommitted" ] || return 0
  both=$({
    printf '%s\n' "$uncommitted" | cut -c 4- | sed 's/^"\(.*\)"$/\1/' | sort -u
    { changes | cut -c 4-; git diff --name-only --no-renames "$base_ref...HEAD" --; } |
      sed 's/^"\(.*\)"$/\1/' | sort -u
  } | sort | uniq -d | head -n 6)
  [ -z "$both" ] ||
    refuse "$name was not merged, because $checkout has uncommitted changes to the same files. Commit or stash them first:" "$both"
}

# preview CHECK FOLDER: the fingerprint, the base, and three lists, each ended by an empty field.
preview() {
  open_task "$2"
  "$1"
  say "$(fingerprint)" "$base"
  git -c log.showSignature=false log -z --format='%h %s' HEAD ${base_ref:+"^$base_ref"} --
  say ''
  changes -z
  say ''
  for_each_ignored '[ -z "$cache" ] || printf "%s\000" "${path#./}/"'
}

# lock_task FOLDER FINGERPRINT: takes the lock, and checks that the task has not changed.
lock_task() {
  open_repository
  lock=$common/vaulterm-task.lock waited=0
  until ln -s "$$" "$lock" 2>"$scratch/output"; do
    waited=$((waited + 1))
    [ "$waited" -le 15 ] || refuse "Another merge or discard is still running, and holds $lock."
    if ! holder=$(readlink "$lock"); then
      [ "$waited" -lt 3 ] || refuse "The repository cannot be written." "$(cat "$scratch/output")"
    elif kill -0 "$holder" 2>/dev/null; then sleep 1
    else rm -f "$lock"; fi
  done
  trap 'rm -f "$lock"' EXIT
  open_task "$1"
  [ "$(fingerprint)" = "$2" ] || exit 75
  saved=
}

commit_tree() {
  GIT_AUTHOR_NAME=Vaulterm GIT_AUTHOR_EMAIL=vaulterm@localhost GIT_COMMITTER_NAME=Vaulterm \
    GIT_COMMITTER_EMAIL=vaulterm@localhost git commit-tree --no-gpg-sign "$@"
}

# Prints a commit with the files as they are. Its second parent, if it needs one, holds what was
# staged, and the commits that only this worktree knows of.
# shellcheck disable=SC2046,SC2086  # lists of hashes
snapshot() (
  head=$(git rev-parse HEAD) && git ls-files -s -z >"$scratch/entries" || exit
  others=$({
    git rev-list -g HEAD ${branch:+"refs/heads/$branch"} --
    git for-each-ref --format='%(objectname)' refs/worktree refs/bisect
    cat "$git_dir/MERGE_HEAD" "$git_dir/MERGE_AUTOSTASH" "$git_dir"/rebase-*/autostash
  } 2>/dev/null | git rev-list --stdin --not HEAD --branches --remotes ${saved:+"$saved"})
  # A new index, since the real one may be told to overlook some files.
  export GIT_INDEX_FILE="$scratch/snapshot"
  rm -f "$GIT_INDEX_FILE"
  set -- -c core.sparseCheckout=false -c core.ignoreStat=false -c core.safecrlf=false -c core.fsmonitor=
  git "$@" update-index -z --index-info <"$scratch/entries" &&
    git diff-files -z --name-only --diff-filter=U | git "$@" update-index -z --remove --stdin &&
    staged=$(git write-tree) && git "$@" add -A && files=$(git write-tree) || exit
  committed=$(git rev-parse 'HEAD^{tree}')
  set --
  if [ -n "$others" ] || { [ "$staged" != "$committed" ] && [ "$staged" != "$files" ]; }; then
    for other in $(git merge-base --independent "$head" $others); do set -- "$@" -p "$other"; done
    extra=$(commit_tree "$@" -m "Staged changes and earlier commits of $name" "$staged") || exit
    set -- -p "$extra"
  elif [ "$files" = "$committed" ]; then
    echo "$head"
    exit
  fi
  commit_tree -p "$head" "$@" -m "Uncommitted changes of $name" "$files"
)

# save [UNLESS]: puts the snapshot under the ref $saved, unless it is that commit.
save() {
  commit=$(snapshot 2>"$scratch/output") ||
    refuse "The work of $name could not be saved, so its folder stays." "$(tail -n 4 "$scratch/output")"
  [ "$commit" != "${1-}" ] || return 0
  saved=refs/vaulterm/saved/${git_dir##*/}-$(git rev-parse --short "$commit")
  run_or_refuse "The work of $name could not be saved, so its folder stays." git update-ref "$saved" "$commit"
  say "saved $saved"
}

# Ignored files often hold secrets, so they move to a private folder and not into a commit.
# A .gitignore is copied, since the files that stay would otherwise count as changes.
keep_ignored() {
  kept=$common/vaulterm/ignored/${git_dir##*/}-$(date +%Y%m%d-%H%M%S)-$$
  output=$(umask 077 && export main && for_each_ignored '
    [ -z "$cache" ] && { [ -e "$path" ] || [ -h "$path" ]; } || continue
    [ -f "$path" ] && ! [ "$path" -ef "$main/$path" ] && cmp -s "$path" "$main/$path" && continue
    mkdir -p "$0/${path%/*}" || continue
    case $path in */.gitignore) cp -pP "$path" "$0/$path" ;; *) mv "$path" "$0/$path" ;; esac
    printf "%s\000" "$path"' "$kept" 2>&1 >"$scratch/moved")
  [ -z "$output" ] || refuse "The ignored files of $name could not be kept, so its folder stays." "$output"
}

# Moves the ignored files back. If one has been made anew meanwhile, both versions stay.
restore_ignored() {
  cd "$folder" && for_each_path '
    case $path in */.gitignore) rm -f "$0/$path" ;; esac
    [ -e "$path" ] || [ -h "$path" ] || mv "$0/$path" "$path"' "$kept" <"$scratch/moved"
  find "$kept" -depth -type d -exec rmdir {} + 2>/dev/null
}

# remove FINGERPRINT: exits with 75 if the task has changed from that.
remove() {
  trap 'restore_ignored; rm -f "$lock"' EXIT
  keep_ignored
  head=$(git rev-parse HEAD)
  [ "$(fingerprint)" = "$1" ] || exit 75
  cd "$common" || exit
  if ! git worktree remove --force "$folder" >"$scratch/output" 2>&1; then
    [ ! -d "$git_dir" ] || refuse "Git did not remove $folder." "$(cat "$scratch/output")"
    say "left $folder"
  fi
  trap 'rm -f "$lock"' EXIT
  [ ! -d "$kept" ] || say "kept ${kept#"$main"/} ($(du -sh "$kept" | awk '{ print $1; exit }'))"
  say "removed "
  case $folder in *.tasks/*) rmdir "${folder%/*}" 2>/dev/null ;; esac
  [ -z "$branch" ] || [ "$(git rev-parse "refs/heads/$branch")" != "$head" ] ||
    git branch -q -D "$branch" >&2 || :
}

# discard FOLDER FINGERPRINT
discard() {
  lock_task "$@"
  check_removable
  save
  remove "$2"
}

# With an index of its own, a commit that fails leaves what was staged as it was. The copy keeps
# its time, by which git tells that a file may have changed in the same second.
commit_changes() {
  cp -p "$git_dir/index" "$scratch/index" &&
    GIT_INDEX_FILE=$scratch/index git add -A &&
    { GIT_INDEX_FILE=$scratch/index git diff-index --cached --quiet HEAD -- ||
      GIT_INDEX_FILE=$scratch/index git commit -q -m "$1"; } &&
    git reset -q
}

bring_up_to_date() {
  # Only a fast-forward would spare an ignored file where the base has put a file or a folder.
  in_the_way=$(git diff -z --name-only --no-renames --diff-filter=A "HEAD...$old" -- | for_each_path '
    place=./$path
    until [ -e "$place" ] || [ -h "$place" ]; do place=${place%/*}; done
    [ "$place" != "./$path" ] && [ -d "$place" ] && [ ! -h "$place" ] ||
      git --literal-pathspecs ls-files -o -- "$place"' | uniq | head -n 6)
  [ -z "$in_the_way" ] ||
    refuse "$name was not merged, because $base would overwrite ignored files in it. Move them first:" "$in_the_way"
  git -c merge.autoStash=false merge -q --ff --commit --no-squash --no-edit --no-overwrite-ignore \
    -m "Merge branch '$base' into $branch" "$old" >"$scratch/output" 2>&1 && return
  conflicts=$(git diff --name-only --diff-filter=U | head -n 6)
  [ -z "$conflicts" ] ||
    refuse "$name conflicts with $base, which is unchanged. Resolve these in the task, commit, and merge again:" "$conflicts"
  refuse "$name could not be brought up to date with $base, which is unchanged." "$(tail -n 8 "$scratch/output")"
}

# merge FOLDER FINGERPRINT MESSAGE [keep]
merge() {
  lock_task "$@"
  check_mergeable
  # A version of a file that is only in the index would not be in the commit.
  ! changes | grep -q '^[MAT][MDT]' || save
  [ -z "$(changes)" ] || run_or_refuse "The changes in $name could not be committed, so nothing was merged." commit_changes "$3"
  tip=$(git rev-parse HEAD) && old=$(git rev-parse "$base_ref") || exit
  if ! git merge-base --is-ancestor "$old" "$tip"; then
    bring_up_to_date
    tip=$(git rev-parse HEAD)
  fi
  check_base
  git merge-base --is-ancestor "$base_ref" "$tip" ||
    refuse "$base moved while $name was being merged. Merge again."
  if [ -n "$checkout" ]; then
    run_or_refuse "$name was not merged, because $base could not be fast-forwarded in $checkout." \
      git -C "$checkout" -c merge.autoStash=false merge -q --ff-only --no-squash --no-overwrite-ignore "$tip"
  else
    run_or_refuse "$name was not merged, because $base could not be moved." \
      git update-ref -m "merge $branch: Fast-forward" "$base_ref" "$tip" "$old"
  fi
  git merge-base --is-ancestor "$tip" "$base_ref" || refuse "$base moved while $name was being merged. Merge again."
  say "merged "
  [ -z "${4-}" ] || return 0
  now=$(fingerprint)
  [ -z "$(changes)" ] && [ "$(git rev-parse HEAD)" = "$tip" ] || exit 75
  why=$(removal_obstacle | head -n 1)
  [ -z "$why" ] || refuse "Its folder stays. $why"
  save "$tip"
  remove "$now"
}

save_setup_line() {
  git config vaulterm.setup "$1"
}

"$@"
