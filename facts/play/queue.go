package play

import "container/heap"

// A queue gives the earliest entry first.
type queue []entry

type entry struct {
	at    Millis
	index int
}

func (q queue) Len() int { return len(q) }
func (q queue) Less(a, b int) bool {
	return q[a].at < q[b].at || q[a].at == q[b].at && q[a].index < q[b].index
}
func (q queue) Swap(a, b int) { q[a], q[b] = q[b], q[a] }
func (q *queue) Push(any)     {}
func (q *queue) Pop() any     { return nil }

// push and pop keep entries off the garbage collector, which container/heap's own would not.
func (q *queue) push(e entry) {
	*q = append(*q, e)
	heap.Fix(q, len(*q)-1)
}

func (q *queue) pop() entry {
	first, last := (*q)[0], len(*q)-1
	(*q)[0], *q = (*q)[last], (*q)[:last]
	if last > 0 {
		heap.Fix(q, 0)
	}
	return first
}
