package executor

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// StopMode says how podsweep's controller ends a sidecar.
type StopMode string

// The modes. An empty one is StopByExec.
const (
	// StopByExec runs the kill command.
	StopByExec StopMode = "exec"
	// StopByKubelet goes straight to the kubelet, which runs preStop and honours STOPSIGNAL.
	StopByKubelet StopMode = "kubelet"
	// StopNever lets the sidecar finish by itself.
	StopNever StopMode = "never"
)

// Recipe says how one kind of sidecar ends. KillCommand takes only its Command; Stop and Network are for the controller, and Native for the webhook.
type Recipe struct {
	// Container is the exact name.
	Container string `json:"container"`
	// Command is an argv in which %d stands for the signal's number.
	// Without %d the recipe is used for TERM only.
	Command []string `json:"command"`
	// Image is a pattern as for path.Match, except that * also matches a slash.
	Image string   `json:"image,omitempty"`
	Stop  StopMode `json:"stop,omitempty"`
	// Network says that the sidecar carries other containers' traffic, so it is stopped last.
	Network bool `json:"network,omitempty"`
	// Native says whether the webhook makes it a native sidecar. False overrides a built-in recipe.
	Native *bool `json:"native,omitempty"`
}

// DefaultRecipes returns recipes for the proxies of Istio and Linkerd, whose
// images may have no shell. The first match wins, so put your own in front.
func DefaultRecipes() []Recipe {
	const await = "/usr/lib/linkerd/linkerd-await"
	return []Recipe{
		{Container: "istio-proxy", Command: []string{"pilot-agent", "request", "POST", "quitquitquit"}},
		// linkerd-await asks the proxy to shut down once a program has run. The one sure to be there is itself.
		{Container: "linkerd-proxy", Command: []string{await, "--timeout=2s", "--shutdown", "--", await, "--help"}},
	}
}

// Matches reports whether the container has the recipe's name and its image, as far as the recipe gives them.
// Image is tried with and without the tag and the digest. It matches no container that runs argoexec,
// because a step may use a sidecar's image for its own work.
func (r Recipe) Matches(container *corev1.Container) bool {
	if r.Container != "" && r.Container != container.Name {
		return false
	}
	if r.Image == "" {
		return r.Container != ""
	}
	if runsArgoexec(container) {
		return false
	}
	tagged, _, _ := strings.Cut(container.Image, "@")
	repository := tagged
	if colon := strings.LastIndexByte(tagged, ':'); colon > strings.LastIndexByte(tagged, '/') {
		repository = tagged[:colon]
	}
	return matchImage(r.Image, container.Image) || matchImage(r.Image, tagged) || matchImage(r.Image, repository)
}

// matchImage hides the slashes from path.Match, behind a character that no image has. A malformed pattern matches nothing.
func matchImage(pattern, image string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(image, "/", " "))
	return matched
}

// givesCommand is also true of a recipe that says nothing at all, so that it is refused as malformed.
func (r Recipe) givesCommand() bool {
	return len(r.Command) > 0 || (r.Stop == "" && !r.Network && r.Native == nil)
}

func runsArgoexec(container *corev1.Container) bool {
	return len(container.Command) > 0 && path.Base(container.Command[0]) == "argoexec"
}
