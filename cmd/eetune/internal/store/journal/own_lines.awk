# Prints a file that was edited after a change, without that change. It fails if the
# two cannot be told apart.
# The operands are the change's hunks, the file before and after the change, and the
# file now, with one more newline so that a missing last one stays missing.
# A hunk is four numbers: the first line and the count of lines, before and after.

# A line's end does not count, as an editor may convert it.
function bare(line) {
	sub(/\r$/, "", line)
	return line ""
}

function first_word(line,    words) {
	split(line, words)
	return words[1] ""
}

# Counts where lines FROM to TO of "after" stand in text, and sets "found" to the last
# place. Line 0 is the start of the file.
function places(text, size, from, to,    at, i, count) {
	for (at = 0; at + to - from <= size; at++) {
		for (i = from; i <= to && text[at + i - from] == after[i]; i++)
			;
		if (i > to) {
			count++
			found = at
		}
	}
	return count
}

# Returns where the lines that a hunk wrote are now, or 0. The lines above them are
# compared only as far as is needed to tell them from lines that read the same.
function find(first, count,    from, last, n) {
	last = first + count - 1
	for (from = count ? first : last; from >= 0; from--) {
		if (places(after, lines[3], from, last) > 1)
			continue
		n = places(now, lines[4], from, last)
		if (n < 2)
			return n ? found + first - from : 0
	}
	return 0
}

# Tells whether a hunk is out already. A new line that starts as one of the hunk's did
# is taken to be that line, edited.
function is_out(h,    i, word) {
	for (i = old_first[h]; i < old_first[h] + old_count[h]; i++)
		if (times[4, before[i]] < times[2, before[i]])
			return 0
	for (i = new_first[h]; i < new_first[h] + new_count[h]; i++) {
		word = first_word(after[i])
		if (times[4, after[i]] > times[2, after[i]] || word != "#" && word != "" && word in new_words)
			return 0
	}
	return 1
}

function emit(line) {
	printf "%s%s", printed++ ? "\n" : "", line
}

{ lines[part] = FNR }
part == 1 { old_first[FNR] = $1; old_count[FNR] = $2; new_first[FNR] = $3; new_count[FNR] = $4; next }
{ times[part, bare($0)]++ }
part == 2 { before[FNR] = bare($0); old_text[FNR] = $0 }
part == 3 { after[FNR] = bare($0) }
part == 4 { now[FNR] = bare($0); text_now[FNR] = $0 }

END {
	after[0] = now[0] = "\n"
	if (now[lines[4]] == "")
		times[4, ""]--
	for (i = 1; i <= lines[4]; i++)
		if (times[4, now[i]] > times[2, now[i]] && !times[3, now[i]])
			new_words[first_word(now[i])]
	for (h = 1; h <= lines[1]; h++) {
		at = is_out(h) ? -1 : find(new_first[h], new_count[h])
		if (!at)
			exit 1
		if (at < 0)
			continue
		for (i = at; i < at + new_count[h]; i++)
			if (dropped[i]++)
				exit 1
		for (i = old_first[h]; i < old_first[h] + old_count[h]; i++)
			restored[at, ++restored_count[at]] = old_text[i]
	}
	for (i = 1; i <= lines[4]; i++) {
		for (j = 1; j <= restored_count[i]; j++)
			emit(restored[i, j])
		if (!dropped[i])
			emit(text_now[i])
	}
	for (j = 1; j <= restored_count[i]; j++)
		emit(restored[i, j])
}
