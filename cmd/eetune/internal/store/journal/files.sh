# shellcheck shell=sh disable=SC3013 # every sh in use has test -ef
# Replaces a file in one rename, without losing what another program writes to it meanwhile.
# No lock keeps other programs out. So the replaced file keeps a second name, and is
# compared with what was expected after the rename as well as before it.

system=$(uname -s)

say() {
	echo "eetune: $*" >&2
}

# locate N sets $path.
locate() {
	path=$(cat "$1.path")
	beside=${path%/*}/.${path##*/}.eetune-${PWD##*/}
}

# use_names KIND sets two names beside $path, which no program reads as configuration: $fresh for
# the new file, and $aside for the replaced one. KIND is "apply", "undo" or "back", for put_back.
# No other record or kind shares them, so after a crash they still show how far a swap came.
use_names() {
	fresh=$beside-$1-new
	aside=$beside-$1-old
}

# input_is FILE compares standard input with a file. Minimal Linux images have no cmp.
input_is() {
	if command -v cmp >/dev/null; then
		cmp -s - "$1"
	else
		sum=$(sha256sum) && [ -f "$1" ] && [ "$sum" = "$(sha256sum <"$1")" ]
	fi
}

same() {
	[ -f "$1" ] && input_is "$2" <"$1"
}

# is_aside NAME tells whether NAME and $aside are one file. On overlayfs, a file that came from the lower
# layer keeps that layer's inode number, and only its new links have the upper layer's. So a new link is compared too.
is_aside() {
	[ "$1" -ef "$aside" ] && return
	[ "$system" = Linux ] && [ -e "$aside" ] && rm -f "$beside-link" && ln "$1" "$beside-link" 2>/dev/null || return 1
	[ "$beside-link" -ef "$aside" ]
	set -- $?
	rm -f "$beside-link"
	return "$1"
}

# read_all FILE prints a file. cat may have the kernel copy it, which stops at the size that the kernel
# remembers for this name, and on overlayfs misses what was appended under the file's other name.
read_all() {
	dd if="$1" bs=65536 2>/dev/null
}

size_of() {
	echo $(($(wc -c <"$1")))
}

# If the file grows while tail reads it, tail prints more than it was asked for.
ends_a_line() {
	[ ! -s "$1" ] || [ "$(tail -c 1 "$1" | tail -c 1 | tr '\000' 0)" = "" ]
}

# begins_with FILE START tells whether FILE is START, with at most some lines appended.
begins_with() {
	[ -f "$1" ] && [ ! -h "$1" ] || return
	same "$1" "$2" || [ ! -s "$2" ] ||
		{ ends_a_line "$2" && dd if="$1" bs="$(size_of "$2")" count=1 2>/dev/null | input_is "$2"; }
}

# copy FROM TO copies a file with its owner, mode, ACL and extended attributes.
# Only GNU's cp is known to copy them all: busybox's drops the last two, and FreeBSD's the last.
copy() {
	cp -a "$1" "$2" || return
	case $system in
	Linux) cp --version 2>/dev/null | grep -q 'GNU coreutils' || copy_linux_attributes "$1" "$2" ;;
	FreeBSD) copy_freebsd_attributes "$1" "$2" ;;
	esac
}

# Linux stores an ACL as an extended attribute, and the copy may have inherited its folder's.
copy_linux_attributes() {
	if python3 -IBSc '' 2>/dev/null; then
		python3 -IBSc 'import os, sys
old, new = sys.argv[1:]
if "system.posix_acl_access" in os.listxattr(new):
    os.removexattr(new, "system.posix_acl_access")
for name in os.listxattr(old):
    value = os.getxattr(old, name)
    if name not in os.listxattr(new) or os.getxattr(new, name) != value:
        os.setxattr(new, name, value)' "$1" "$2"
	elif dump=$(getfattr --absolute-names -d -m - -e hex "$1" 2>/dev/null); then
		setfattr -x system.posix_acl_access "$2" 2>/dev/null
		printf '%s\n' "$dump" | grep -v '^# file: ' | while IFS= read -r line; do
			[ -z "$line" ] || setfattr -n "${line%=*}" -v "${line##*=}" "$2" || exit
		done
	else
		say "this cp may drop the ACL and extended attributes of $path; install GNU coreutils, attr or python3"
		return 1
	fi
}

copy_freebsd_attributes() {
	for space in user system; do
		lsextattr -q $space "$1" 2>/dev/null | tr '\t' '\n' | while IFS= read -r name; do
			case $name in '' | *.acl*) continue ;; esac # cp has copied the ACL
			getextattr -qq $space "$name" "$1" | setextattr -i $space "$name" "$2" || exit
		done || return
	done
}

# prepare N KIND CONTENT writes $fresh, or leaves none if the file CONTENT is missing.
prepare() {
	use_names "$2"
	rm -f "$aside" "$fresh"
	[ -e "$3" ] || return 0
	if [ -e "$path" ]; then
		copy "$path" "$fresh"
	elif [ -e "$1.original" ]; then
		copy "$1.original" "$fresh"
	else
		: >"$fresh" && chmod "$(cat "$1.mode")" "$fresh"
	fi && cat "$3" >"$fresh" && flush "$fresh" && return
	rm -f "$fresh"
	return 1
}

# exchange makes $fresh and $path trade names at once. mv can do that since coreutils 9.5.
# A program may be killed after it has done so, and a second exchange would reverse the first.
exchange() {
	[ "$system" = Linux ] || return
	mv --exchange "$fresh" "$path" || is_aside "$fresh" || python3 -IBSc 'import ctypes, os, sys
a, b = map(os.fsencode, sys.argv[1:])
AT_FDCWD, RENAME_EXCHANGE = -100, 2
sys.exit(ctypes.CDLL(None).renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE) != 0)' "$fresh" "$path" || is_aside "$fresh"
} 2>/dev/null

# swap N KIND EXPECTED puts $fresh in the place of $path, or removes $path if there is no
# $fresh. The replaced file becomes $aside, and N.KIND holds what it should contain.
# The status is 2 if $path does not begin as EXPECTED, and 1 if it cannot be replaced.
swap() {
	use_names "$2"
	rm -f "$1.$2"
	if [ ! -e "$3" ]; then
		# Unlike a rename, a link fails if someone has just made the file.
		ln "$fresh" "$path" && rm -f "$fresh" && return
		rm -f "$fresh"
		[ -e "$path" ] && return 2
		return 1
	fi
	ln "$3" "$1.$2"
	if [ ! -e "$fresh" ]; then
		begins_with "$path" "$3" || return 2
		mv -f "$path" "$aside"
		return
	fi
	command exec 8<"$path" # for has_writer
	ln "$path" "$aside"
	if ! begins_with "$path" "$3"; then
		status=2
	elif exchange; then
		# The two differ if an editor has just renamed its own file into place.
		is_aside "$fresh" || mv -f "$fresh" "$aside"
		rm -f "$fresh"
		return 0
	elif [ -e "$aside" ] && ! is_aside "$path"; then
		status=2
	else
		mv -f "$fresh" "$path" && return
		status=1
	fi
	rm -f "$aside" "$fresh"
	return $status
}

# has_writer tells whether a process has $aside open for writing. It looks at the names of
# open files first, because looking at the files themselves would hang on a dead mount.
# Descriptor 8 has the file under its first name, by which overlayfs may give it another inode number.
has_writer() {
	# shellcheck disable=SC2010 # find cannot show a link's mode and target everywhere
	ls -ln /proc/[0-9]*/fd 2>/dev/null | grep -F -e /fd: -e "/${path##*/} (deleted)" -e "/.${path##*/}.eetune-" | {
		while IFS= read -r line; do
			case $line in
			/proc/*) folder=${line%:} ;;
			l?w*)
				line=${line%% -> *}
				[ "$folder/${line##* }" -ef "$aside" ] || [ "$folder/${line##* }" -ef /proc/self/fd/8 ] && exit 0
				;;
			esac
		done
		exit 1
	}
}

# await_writers gives those who opened the file before the rename 5 s to finish.
await_writers() {
	if [ ! -d /proc/self/fd ]; then
		sleep 1 # fstat could say who they are, but it looks at every open file
		return
	fi
	for seconds in 0.05 0.2 1 2 2; do
		has_writer || return 0
		sleep $seconds 2>/dev/null || sleep 1
	done
	! has_writer
}

# carry_over N KIND appends to $path what was appended to the file that swap replaced.
# The status is 2 if that file was edited in another way, and 1 if there is no room.
carry_over() {
	use_names "$2"
	[ -f "$aside" ] && [ -e "$1.$2" ] || return 0
	# After a crash, either of these shows that the rename was never made.
	if is_aside "$path" || { [ -e "$fresh" ] && ! is_aside "$fresh"; }; then return 0; fi
	same "$aside" "$1.$2" && return
	read_all "$aside" >"$1.copy" || return 1
	begins_with "$1.copy" "$1.$2" || return 2
	{ ends_a_line "$path" || echo; } >"$1.appended" &&
		tail -c +$(($(size_of "$1.$2") + 1)) "$1.copy" >>"$1.appended" || return 1
	(
		trap '' HUP INT TERM # stopped half-way, this would append the lines twice
		[ -e "$1.before" ] || umask 022 # as the file that eetune had made
		cat "$1.appended" >>"$path" && mv -f "$1.copy" "$1.$2"
	) && flush "$path" || return 1
}

# release N KIND removes the files of a swap, once they hold nobody's edit.
release() {
	use_names "$2"
	[ -e "$aside" ] || [ -e "$fresh" ] || return 0
	rm -f "$beside-link"
	carry_over "$1" "$2"
	case $? in
	0) rm -f "$aside" "$fresh" ;;
	2) mv "$aside" "$1.edit.$$" && rm -f "$fresh" && say "an edit of $path came too late to be merged, and is saved as $PWD/$1.edit.$$" ;;
	*) say "an edit of $path is still in $aside; free some space, and try again" && return 1 ;;
	esac
}

# put_back N KIND WRITTEN reverses a swap, because the replaced file is the one to keep.
put_back() {
	theirs=$beside-$2-old
	release "$1" back && ln "$theirs" "$fresh" && swap "$1" back "$3" || return 1
	rm -f "$theirs"
	flush "${path%/*}/"
	[ ! -e "$aside" ] || await_writers
	release "$1" back
}

# replace N KIND EXPECTED WANTED swaps, and then keeps whatever was written meanwhile.
# Appended lines are carried over. Any other edit is put back, and the status is then 2.
replace() {
	swap "$1" "$2" "$3" || return
	flush "${path%/*}/" || return 1
	[ -e "$aside" ] || return 0
	# A change can give way to a program that keeps the file open, but a revert cannot.
	if await_writers || [ "$2" != apply ]; then
		carry_over "$1" "$2"
		status=$?
		[ $status = 2 ] || return $status
	else
		say "another program keeps $path open for writing"
	fi
	put_back "$1" "$2" "$4" || return
	return 2
}
