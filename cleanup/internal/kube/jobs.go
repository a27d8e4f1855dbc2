package kube

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/pool"
)

// Jobs is a pool of work on pods.
type Jobs = pool.Pool[JobKey]

// JobKey keeps a pool from holding the same work twice.
type JobKey struct {
	Action string
	Urgent bool
	// Pod is empty for work that serves a whole workflow.
	Pod types.UID
	// Subject is the container, workflow or Event that the job is about.
	Subject string
}
