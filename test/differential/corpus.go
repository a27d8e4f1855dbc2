// Package differential runs the workflows that ship with Argo, with and without podsweep, and fails where podsweep does worse.
package differential

import (
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"sigs.k8s.io/yaml"
)

// example is one workflow of Argo's.
type example struct {
	// id is its path in Argo's module, and its place in a file that has several.
	id   string
	spec wfv1.WorkflowSpec
	// leftOut says why it does not run, if it does not.
	leftOut string
	survey
}

// library holds the templates that workflows can refer to.
type library map[libraryKey]*wfv1.WorkflowSpec

type libraryKey struct {
	name    string
	cluster bool
}

var (
	documentBreak = regexp.MustCompile(`(?m)^---.*$`)
	kindLine      = regexp.MustCompile(`(?m)^kind: *"?(\w+)`)
	specLine      = regexp.MustCompile(`(?m)^spec:`)
	workflowField = regexp.MustCompile(`(?m)^ +(entrypoint|workflowTemplateRef):`)
	pluginField   = regexp.MustCompile(`(?m)^ +plugin:`)
	cronField     = regexp.MustCompile(`(?m)^ +workflowSpec:`)
)

// readCorpus finds the workflows in YAML files and in the strings of Go tests. A template with an entrypoint is a workflow too.
func readCorpus(source fs.FS) ([]*example, library, error) {
	var examples []*example
	templates := library{}
	read := func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		documents, err := documentsIn(source, file)
		for i, text := range documents {
			id := file
			if len(documents) > 1 {
				id = fmt.Sprintf("%s#%d", file, i+1)
			}
			if e := decode(id, text, templates); e != nil {
				examples = append(examples, e)
			}
		}
		return err
	}
	for _, root := range []string{"examples", "test/e2e"} {
		if err := fs.WalkDir(source, root, read); err != nil {
			return nil, nil, err
		}
	}
	for _, e := range examples {
		if e.leftOut == "" {
			e.survey = newSurvey(&e.spec, templates)
			e.leftOut = obstacle(e)
		}
	}
	return examples, templates, nil
}

func documentsIn(source fs.FS, file string) (documents []string, err error) {
	isGo := strings.HasSuffix(file, "_test.go")
	if extension := path.Ext(file); !isGo && extension != ".yaml" && extension != ".yml" {
		return nil, nil
	}
	content, err := fs.ReadFile(source, file)
	texts := []string{string(content)}
	if isGo {
		texts = rawStrings(content)
	}
	for _, text := range texts {
		for _, document := range documentBreak.Split(text, -1) {
			if specLine.MatchString(document) {
				documents = append(documents, document)
			}
		}
	}
	return documents, err
}

func rawStrings(goSource []byte) (texts []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(goSource)), goSource, nil, 0)
	for {
		_, kind, literal := s.Scan()
		if kind == token.EOF {
			return texts
		}
		if kind == token.STRING && literal[0] == '`' {
			texts = append(texts, strings.Trim(literal, "`"))
		}
	}
}

// decode adds a template to the library, unless its name is taken. It returns nil for what is not a workflow.
func decode(id, text string, templates library) *example {
	kind := "Workflow"
	if match := kindLine.FindStringSubmatch(text); match != nil {
		kind = match[1]
	} else if cronField.MatchString(text) || !workflowField.MatchString(text) {
		return nil
	}
	key := libraryKey{cluster: kind == "ClusterWorkflowTemplate"}
	isTemplate := key.cluster || kind == "WorkflowTemplate"
	if !isTemplate && kind != "Workflow" {
		return nil
	}
	// Argo v3's types would drop an artifact's plugin. The other fields that they drop are slips, which Argo ignores too.
	if pluginField.MatchString(text) {
		return &example{id: id, leftOut: "needs a plugin"}
	}
	var w wfv1.Workflow
	if err := yaml.Unmarshal([]byte(localize(text)), &w); err != nil {
		return &example{id: id, leftOut: "is malformed"}
	}
	if key.name = w.Name; isTemplate && key.name != "" && templates[key] == nil {
		templates[key] = &w.Spec
	}
	if isTemplate && w.Spec.Entrypoint == "" {
		return nil
	}
	return &example{id: id, spec: w.Spec}
}
