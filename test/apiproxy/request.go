package apiproxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The protocols of an exec, as in Request.Protocol.
const (
	SPDY      = "spdy"
	WebSocket = "websocket"
)

// Request is a request as the proxy received it.
type Request struct {
	Time time.Time
	// Verb is get, list, watch, create, update, patch, delete or deletecollection; or exec, on either protocol.
	Verb string
	// Resource is as in a Role: "pods", "pods/exec". It is empty for discovery and the like.
	Resource        string
	Namespace, Name string
	// Protocol is empty unless the request asks for an upgrade.
	Protocol string
	Path     string
	Query    url.Values
	Body     []byte
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s %v", r.Time.Format("15:04:05.000"), r.Verb, r.Path, r.Query)
}

// Match selects requests.
type Match func(Request) bool

// All matches every request.
func All(Request) bool { return true }

// Is matches one verb on one resource.
func Is(verb, resource string) Match {
	return func(r Request) bool { return r.Verb == verb && r.Resource == resource }
}

// Execs matches every exec.
var Execs = Is("exec", "pods/exec")

// Writes matches whatever could change something: execs and dry runs too.
var Writes Match = func(r Request) bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

// Named narrows m to objects whose name contains part.
func (m Match) Named(part string) Match {
	return func(r Request) bool { return m(r) && strings.Contains(r.Name, part) }
}

// Over narrows m to SPDY or WebSocket.
func (m Match) Over(protocol string) Match {
	return func(r Request) bool { return m(r) && r.Protocol == protocol }
}

// read leaves the body in place for the API server.
func read(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := Request{Time: time.Now(), Path: r.URL.Path, Query: r.URL.Query(), Body: body}
	request.Protocol, _, _ = strings.Cut(strings.ToLower(r.Header.Get("Upgrade")), "/")
	request.Namespace, request.Resource, request.Name = splitPath(r.URL.Path)
	request.Verb = verb(r.Method, request)
	return request, err
}

func splitPath(path string) (namespace, resource, name string) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		parts = parts[3:]
	default:
		return "", "", ""
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		namespace, parts = parts[1], parts[2:]
	}
	resource = parts[0]
	if len(parts) > 1 {
		name = parts[1]
	}
	if len(parts) > 2 {
		resource += "/" + parts[2]
	}
	return namespace, resource, name
}

func verb(method string, r Request) string {
	collection := r.Resource != "" && r.Name == ""
	switch {
	case r.Resource == "pods/exec":
		return "exec"
	case method == http.MethodGet && slices.Contains([]string{"true", "1"}, r.Query.Get("watch")):
		return "watch"
	case method == http.MethodGet && collection:
		return "list"
	case method == http.MethodDelete && collection:
		return "deletecollection"
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	default:
		return strings.ToLower(method)
	}
}
