package why

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// youngPod is an age below which a pod's cluster node is not worth a look: it has just taken the pod.
const youngPod = time.Minute

// onLostHost goes by the cluster node, or else by the mark that Kubernetes leaves on the pods of one that it does not hear from.
func (s *situation) onLostHost(pod *argo.Pod, own policy.Plan) (_ Link, lost bool) {
	if pod.Host == "" || pod.Terminal() {
		return Link{}, false
	}
	var since time.Time
	var cause string
	if pod.HeldBy != nil && pod.HeldBy.Stage == argo.Unheard {
		since = pod.HeldBy.Since
	}
	if s.lasted(pod.Created, youngPod) {
		if host := s.world.Host(pod.Host); host != nil {
			since, cause = host.NotReady, host.Cause
		}
	}
	if since.IsZero() {
		return Link{}, false
	}
	link := planned(Subject{Kind: KindHost, Name: pod.Host}, policy.OnLostHost(pod, since, s.now))
	link.Since, link.Says, link.ByPod = since, "%s is on cluster node "+pod.Host+", which is not Ready", own.Stuck
	if cause != "" {
		link.Detail += ": " + cause
	}
	return link, true
}

func (g *graph) onNoHost(resources []corev1.ResourceName) corev1.ResourceName {
	if g.resources == nil {
		g.resources = map[corev1.ResourceName]bool{}
		for _, host := range g.world.Hosts() {
			for _, name := range host.Has {
				g.resources[name] = true
			}
		}
	}
	for _, name := range resources {
		if len(g.resources) > 0 && !g.resources[name] {
			return name
		}
	}
	return ""
}
