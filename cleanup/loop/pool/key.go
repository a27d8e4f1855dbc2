package pool

import "k8s.io/apimachinery/pkg/types"

// Jobs is a pool of work on pods.
type Jobs = Pool[Key]

// Key keeps a pool from having the same work twice.
type Key struct {
	Action string
	Urgent bool
	// Pod is empty for work that serves a whole workflow.
	Pod types.UID
	// Subject is the container, workflow or Event that the job is about.
	Subject string
}
