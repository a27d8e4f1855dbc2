package nodes

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/text"
)

// These bound a Frontier. What they leave out can hide a cause, and never makes one up.
const (
	maxWaitsOfAKind = 32
	maxHoldersAbove = 4
	maxPodsUnder    = 10_000
	maxWordBytes    = 512
)

// WaitKind is what a node waits for.
type WaitKind uint8

// The kinds. ForPod has a message, which is the API server's if the pod does not exist.
const (
	ForLock WaitKind = iota
	ForPod
	ForAgent
	ForResume
	ForBackoff
)

// Wait stands for the unfinished nodes that wait alike. It is the first of them, with the time of the oldest.
type Wait struct {
	Kind              WaitKind
	ID, Step, Message string
	Lock              string
	Since             time.Time
	Count             int
	// Under has the IDs of the holders of locks that cannot end before it does.
	Under []string
}

// Frontier is where a workflow stands, as far as its pods do not show it. It is never changed once made.
type Frontier struct {
	Waits []Wait
	// Under is as in Wait, for the unfinished pod nodes that have any.
	Under map[string][]string
	// Artifacts counts those that artifact GC has yet to delete. Artifact is the key of one.
	Artifacts int
	Artifact  string
	// Fault says why nothing could be read.
	Fault error
}

type openNode struct {
	Name        string                         `json:"name"`
	DisplayName string                         `json:"displayName"`
	Type        wfv1.NodeType                  `json:"type"`
	Phase       wfv1.NodePhase                 `json:"phase"`
	Message     string                         `json:"message"`
	StartedAt   string                         `json:"startedAt"`
	Lock        wfv1.NodeSynchronizationStatus `json:"synchronizationStatus"`
}

// Frontier reads the unfinished nodes. holders are the IDs of those that hold a lock.
func (t Text) Frontier(holders []string) *Frontier {
	type likeness struct {
		kind        WaitKind
		what, under string
	}
	f, above, alike := &Frontier{}, ancestry(holders), map[likeness]int{}
	ofKind := map[WaitKind]int{}
	unfinished := func(text []byte) bool {
		return bytes.Contains(text, []byte(`"Pending"`)) || bytes.Contains(text, []byte(`"Running"`))
	}
	fault := each(t, All, unfinished, func(id string, node *openNode) {
		if node.Phase != wfv1.NodePending && node.Phase != wfv1.NodeRunning {
			return
		}
		under := above(node.Name)
		if node.Type == wfv1.NodeTypePod && node.Lock.Waiting == "" && len(under) > 0 && len(f.Under) < maxPodsUnder {
			if f.Under == nil {
				f.Under = map[string][]string{}
			}
			f.Under[id] = under
		}
		kind, waits := node.waitsFor()
		if !waits {
			return
		}
		since, _ := time.Parse(time.RFC3339, node.StartedAt)
		wait := Wait{Kind: kind, ID: id, Step: word(node.DisplayName), Message: word(node.Message), Lock: word(node.Lock.Waiting), Since: since, Count: 1, Under: under}
		key := likeness{kind, cmp.Or(wait.Lock, wait.Message), strings.Join(under, " ")}
		if i, known := alike[key]; known {
			if f.Waits[i].Count++; since.Before(f.Waits[i].Since) {
				f.Waits[i].Since = since
			}
		} else if ofKind[kind] < maxWaitsOfAKind {
			ofKind[kind]++
			alike[key], f.Waits = len(f.Waits), append(f.Waits, wait)
		}
	})
	if fault != nil {
		return &Frontier{Fault: fault}
	}
	slices.SortStableFunc(f.Waits, func(a, b Wait) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Since.Compare(b.Since)) })
	return f
}

func word(field string) string { return text.Clip(field, maxWordBytes) }

func (n *openNode) waitsFor() (_ WaitKind, waits bool) {
	switch {
	case n.Lock.Waiting != "":
		return ForLock, true
	case n.Type == wfv1.NodeTypeHTTP, n.Type == wfv1.NodeTypePlugin:
		return ForAgent, true
	case n.Type == wfv1.NodeTypeSuspend:
		return ForResume, true
	case n.Type == wfv1.NodeTypeRetry:
		return ForBackoff, strings.HasPrefix(n.Message, "Backoff for ")
	}
	return ForPod, n.Type == wfv1.NodeTypePod && n.Phase == wfv1.NodePending && n.Message != ""
}

// ancestry returns a function that finds the holders at or above the node of a name.
// A node's name begins with that of each node above it, and its ID ends in the hash of its name. So no other node has to be kept.
func ancestry(holders []string) func(name string) []string {
	byHash := map[uint32]string{}
	for _, id := range holders {
		if sum, err := strconv.ParseUint(id[strings.LastIndexByte(id, '-')+1:], 10, 32); err == nil {
			byHash[uint32(sum)] = id
		}
	}
	return func(name string) (above []string) {
		hash := fnv.New32a()
		for len(byHash) > 0 && name != "" && len(above) < maxHoldersAbove {
			end := len(name)
			if i := strings.IndexAny(name[1:], ".[("); i >= 0 {
				end = i + 1
			}
			hash.Write([]byte(name[:end]))
			if id, holds := byHash[hash.Sum32()]; holds {
				above = append(above, id)
			}
			name = name[end:]
		}
		return above
	}
}

// Artifacts reads what the artifact GC of a workflow that has ended has yet to delete. strategy is for those with none of their own.
func (t Text) Artifacts(strategy wfv1.ArtifactGCStrategy) *Frontier {
	type producer struct {
		Type    wfv1.NodeType `json:"type"`
		Outputs struct {
			Artifacts wfv1.Artifacts `json:"artifacts"`
		} `json:"outputs"`
	}
	f := &Frontier{}
	produces := func(text []byte) bool { return bytes.Contains(text, []byte(`"artifacts"`)) }
	f.Fault = each(t, All, produces, func(_ string, node *producer) {
		for _, artifact := range node.Outputs.Artifacts {
			own := cmp.Or(artifact.GetArtifactGC().GetStrategy(), strategy)
			if key, _ := artifact.GetKey(); key != "" && node.Type == wfv1.NodeTypePod && !artifact.Deleted && own != "" && own != wfv1.ArtifactGCNever {
				f.Artifacts, f.Artifact = f.Artifacts+1, cmp.Or(f.Artifact, word(key))
			}
		}
	})
	return f
}
