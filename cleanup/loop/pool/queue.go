package pool

// queue serves namespaces in turn, and within each the nodes in turn.
type queue struct {
	namespaces rota[rota[line]]
}

func (q *queue) push(t *task) {
	l := q.namespaces.of(t.Namespace).of(t.Node)
	l.tasks = append(l.tasks, t)
}

// pop skips the nodes that have no room. There are few, since each holds a large share.
func (q *queue) pop(hasRoom func(node string) bool) *task {
	return q.namespaces.next(func(_ string, nodes *rota[line]) (*task, int) {
		t := nodes.next(func(node string, l *line) (*task, int) {
			if !hasRoom(node) {
				return nil, len(l.tasks)
			}
			t := l.pop()
			return t, len(l.tasks)
		})
		return t, len(nodes.order)
	})
}

// rota holds the members that have work, in the order of their turns.
type rota[M any] struct {
	order   []string
	members map[string]*M
}

func (r *rota[M]) of(name string) *M {
	if r.members == nil {
		r.members = map[string]*M{}
	}
	if r.members[name] == nil {
		r.members[name], r.order = new(M), append(r.order, name)
	}
	return r.members[name]
}

// next gives each member a turn until one has a task. A member with nothing left is dropped.
func (r *rota[M]) next(take func(name string, member *M) (t *task, left int)) *task {
	for range len(r.order) {
		name := r.order[0]
		t, left := take(name, r.members[name])
		if r.order = r.order[1:]; left > 0 {
			r.order = append(r.order, name)
		} else {
			delete(r.members, name)
		}
		if t != nil {
			return t
		}
	}
	return nil
}

// line holds the jobs of one node in one namespace. Requests go in order. Execs are taken
// from both ends by turns, so that a burst of stalled ones does not hold up what comes after it.
type line struct {
	tasks      []*task
	newestNext bool
}

func (l *line) pop() (t *task) {
	if last := len(l.tasks) - 1; l.newestNext {
		t, l.tasks[last], l.tasks = l.tasks[last], nil, l.tasks[:last]
	} else {
		t, l.tasks[0], l.tasks = l.tasks[0], nil, l.tasks[1:]
	}
	l.newestNext = t.Lane == Exec && !l.newestNext
	return t
}
