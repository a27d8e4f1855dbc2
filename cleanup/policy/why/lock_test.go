package why

import (
	"fmt"
	"slices"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	working    = "Working StepWorking StepWorking"
	deadlocked = "Stuck Deadlock Deadlock"
)

func TestWorkflowsThatWaitForEachOtherInBranchesThatHoldNothingAreInNoDeadlock(t *testing.T) {
	c := newCluster(t)
	for name, locks := range map[string][2]string{"one": {"a", "b"}, "two": {"b", "a"}} {
		c.add(name, func(f *flow) {
			f.holds(".task", locks[0])
			f.works(".task(0)")
			// Its name begins with the holder's, and it is not below it.
			f.waits(".task2", locks[1], "0/1")
		})
	}
	c.expect(t, map[string]string{"one": working, "two": working})
}

func TestAWaiterGoesByTheBranchThatHoldsTheLock(t *testing.T) {
	c := newCluster(t)
	c.add("holder", func(f *flow) {
		f.holds("[0].fine", "a")
		f.works("[0].fine[0].inner")
		f.holds("[0].broken", "b")
		f.cannotStart("[0].broken")
	})
	c.add("a", func(f *flow) { f.waits("", "a", "0/1") })
	c.add("b", func(f *flow) { f.waits("", "b", "0/1") })
	c.expect(t, map[string]string{"holder": "Stuck CannotStart CannotStart", "a": "Waiting LockHeld StepWorking", "b": "Waiting LockHeld CannotStart"})
}

func TestASemaphoreIsInADeadlockOnlyIfEveryPlaceIs(t *testing.T) {
	nested := func(f *flow) {
		f.holds(".outer", "s")
		f.waits(".outer.inner", "s", "0/2")
	}
	c := newCluster(t)
	c.add("one", nested)
	c.expect(t, map[string]string{"one": "Waiting LockHeld LockQueue"})

	c.add("two", nested)
	c.add("behind", func(f *flow) { f.waits("", "s", "0/2") })
	c.expect(t, map[string]string{"one": deadlocked, "two": deadlocked, "behind": "Waiting LockHeld Deadlock"})

	c.add("third", func(f *flow) { f.holds("", "s"); f.works("") })
	c.expect(t, map[string]string{"one": "Waiting LockHeld StepWorking", "two": "Waiting LockHeld StepWorking", "behind": "Waiting LockHeld StepWorking", "third": working})
}

func TestALockWithNoHolderIsStuckOnlyOnceThatHasLasted(t *testing.T) {
	c := newCluster(t)
	c.add("waiter", func(f *flow) { f.waits("", "a", "0/1") })
	c.add("other-argos", func(f *flow) {
		f.Labels = map[string]string{"workflows.argoproj.io/controller-instanceid": "other"}
		f.holds("", "a")
		f.works("")
	})
	c.expect(t, map[string]string{"waiter": "Stuck HolderGone HolderGone", "other-argos": working})
	c.fleeting = true
	c.expect(t, map[string]string{"waiter": "Waiting LockQueue LockQueue", "other-argos": working})
	c.fleeting, c.now = false, epoch.Add(patience-1)
	c.expect(t, map[string]string{"waiter": "Waiting LockQueue LockQueue", "other-argos": working})
}

func TestASuspendedWorkflowAtTheHeadOfTheLineIsTheRoot(t *testing.T) {
	c := newCluster(t)
	c.add("first", func(f *flow) { f.Spec.Suspend = ptr.To(true); f.waits("", "a", "0/1") })
	c.add("second", func(f *flow) { f.waits("", "a", "1/1") })
	c.expect(t, map[string]string{"first": "Waiting Suspended Suspended", "second": "Waiting LockQueue Suspended"})
}

// Argo does not ask for the lock of a step that may not start yet.
func TestAFreeLockIsNotStuckWhileItsFirstWaiterMayBeAtItsParallelism(t *testing.T) {
	c := newCluster(t)
	c.add("first", func(f *flow) { f.waits(".a", "a", "0/1"); f.works(".b") })
	c.add("second", func(f *flow) { f.waits("", "a", "1/1") })
	c.expect(t, map[string]string{"first": working, "second": "Waiting LockQueue LockQueue"})
}

// After a restart, Argo holds back a Pending workflow with its old message.
func TestAWaiterThatArgosParallelismMayHoldBackIsNotStuck(t *testing.T) {
	c := newCluster(t)
	for name, message := range map[string]string{
		"postponed": "Workflow processing has been postponed because too many workflows are already running",
		"old":       "Waiting for ml/Mutex/a lock. Lock status: 0/1",
		"refused":   "Waiting for ml/Mutex/b lock. Lock status: 1/1",
	} {
		c.add(name, func(f *flow) { f.Status.Phase, f.Status.Message = wfv1.WorkflowPending, message })
	}
	c.expect(t, map[string]string{
		"postponed": "Waiting ParallelismLimit ParallelismLimit", "old": "Waiting LockQueue LockQueue", "refused": "Stuck HolderGone HolderGone",
	})
}

func TestAWaiterForSeveralLocksIsAheadOnlyInTheirLines(t *testing.T) {
	for other, want := range map[string]string{"a": "Waiting LockQueue StepWorking", "{{name}}": "Waiting LockQueue LockQueue", "z": "Stuck HolderGone HolderGone"} {
		c := newCluster(t)
		c.add("holder", func(f *flow) { f.holds("", "b"); f.works("") })
		c.add("first", func(f *flow) {
			f.locks()
			f.Status.Phase, f.Status.Message = wfv1.WorkflowPending, "Waiting for "+lockName("b")+" lock. Lock status: 0/1"
			f.Spec.Synchronization = &wfv1.Synchronization{}
			for _, key := range []string{"b", other} {
				selector := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "limits"}, Key: key}
				f.Spec.Synchronization.Semaphores = append(f.Spec.Synchronization.Semaphores, &wfv1.SemaphoreRef{ConfigMapKeyRef: selector})
			}
		})
		c.add("second", func(f *flow) { f.waits("", "a", "1/1") })
		c.expect(t, map[string]string{"holder": working, "first": "Waiting LockHeld StepWorking", "second": want})
	}
}

func TestArgosMessagesAboutALock(t *testing.T) {
	for message, want := range map[string]string{
		"Failed to get semaphore limit for ml/ConfigMap/limits/a":                                     "Stuck LockBroken LockBroken",
		"lock ml/Mutex/a is in a poisoned state: no; manual intervention required":                    "Stuck LockBroken LockBroken",
		"Waiting for ml/ConfigMap/limits/a lock. Lock status: 0/0":                                    "Stuck LockBroken LockBroken",
		"Waiting for ml/Database/a lock (sem/ml/a). Lock status: 1/1":                                 "Waiting OutOfSight OutOfSight",
		"Waiting for other/Mutex/a lock. Lock status: 0/1":                                            "Waiting OutOfSight OutOfSight",
		"Waiting for a PVC to be created. exceeded quota: q, requested: a=2, used: a=0, limited: a=1": "Stuck QuotaFull QuotaFull",
	} {
		c := newCluster(t)
		c.add("w", func(f *flow) { f.Status.Phase, f.Status.Message = wfv1.WorkflowPending, message })
		c.expect(t, map[string]string{"w": want})
	}
}

func TestAMessageAboutALockThatTheWorkflowHasGotIsNoDeadlock(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) {
		f.Spec.Suspend, f.Status.Phase, f.Status.Message = ptr.To(true), wfv1.WorkflowPending, "Waiting for "+lockName("a")+" lock. Lock status: 0/1"
		f.holds("", "a")
	})
	c.expect(t, map[string]string{"w": "Waiting Suspended Suspended"})
}

func TestAChainAndACycleOfThousandsAreEachWalkedOnceAndDrawnInAFewLines(t *testing.T) {
	const length = 3000
	c := newCluster(t)
	for _, shape := range []string{"chain", "cycle"} {
		for i := range length {
			c.add(fmt.Sprint(shape, i), func(f *flow) {
				if f.holds("", f.Name); shape == "chain" && i == length-1 {
					f.cannotStart("")
				} else {
					f.waits("", fmt.Sprint(shape, (i+1)%length), "0/1")
				}
			})
		}
	}
	verdicts := c.explain()
	assert.Equal(t, 2*length, c.asked)
	for i := range length - 1 {
		require.Same(t, verdicts["chain0"].Root, verdicts[fmt.Sprint("chain", i)].Root)
		require.Same(t, verdicts["cycle0"].Root, verdicts[fmt.Sprint("cycle", i)].Root)
		require.Equal(t, Stuck, verdicts[fmt.Sprint("cycle", i)].State)
	}
	for name, root := range map[string]policy.Reason{"chain0": policy.CannotStart, "cycle0": policy.Deadlock} {
		tree := verdicts[name].Draw()
		assert.Less(t, len(tree), 10, name)
		assert.Equal(t, root, tree[len(tree)-1].Reason, name)
	}
}

// The model lets every workflow end that can, one after another, and sees which are left.
func TestOnlyWorkflowsThatCanNeverEndHaveADeadlockAtTheirRoot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const workflows, locks = 6, 4
		c, holders, wanted := newCluster(t), make([][]int, locks), make([][]int, workflows)
		for lock := range holders {
			holders[lock] = rapid.SliceOfNDistinct(rapid.IntRange(0, workflows-1), 1, 2, rapid.ID).Draw(t, "holders")
		}
		for i := range wanted {
			wanted[i] = rapid.SliceOfNDistinct(rapid.IntRange(0, locks-1), 0, 2, rapid.ID).Draw(t, "wanted")
			c.add(fmt.Sprint("w", i), func(f *flow) {
				for lock := range holders {
					if slices.Contains(holders[lock], i) {
						f.holds("", fmt.Sprint(lock))
					}
				}
				for _, lock := range wanted[i] {
					f.waits(fmt.Sprint(".step", lock), fmt.Sprint(lock), fmt.Sprint("0/", len(holders[lock])))
				}
				f.works(".own")
			})
		}
		ends := make([]bool, workflows)
		for range workflows {
			for i := range ends {
				ends[i] = !slices.ContainsFunc(wanted[i], func(lock int) bool { return !slices.ContainsFunc(holders[lock], func(h int) bool { return ends[h] }) })
			}
		}
		verdicts, stuck := c.explain(), false
		for i := range ends {
			v := verdicts[fmt.Sprint("w", i)]
			require.Equal(t, !ends[i], v.Root.Reason == policy.Deadlock, v.Name)
			require.Equal(t, ends[i], v.State == Working, v.Name)
			require.NotEmpty(t, v.Draw())
			stuck = stuck || v.State == Stuck
		}
		require.Equal(t, slices.Contains(ends, false), stuck, "each deadlock has a workflow that is called stuck")
	})
}
