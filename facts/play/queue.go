package play

// A queue gives the earliest entry first.
type queue []entry

type entry struct {
	at    Millis
	index int
}

func (e entry) before(other entry) bool {
	return e.at < other.at || e.at == other.at && e.index < other.index
}

// push and pop take a third of the time that container/heap does, and replays do little else.
func (q *queue) push(e entry) {
	heap := append(*q, e)
	for i := len(heap) - 1; i > 0 && heap[i].before(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*q = heap
}

func (q *queue) pop() entry {
	first, last := (*q)[0], len(*q)-1
	heap := (*q)[:last]
	moved, i := (*q)[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(moved) {
			break
		}
		heap[i], i = heap[child], child
	}
	(*q)[i], *q = moved, heap
	return first
}
