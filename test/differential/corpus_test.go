package differential

import (
	"fmt"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

func oneStep(fields string) string {
	return "kind: Workflow\nspec:\n  entrypoint: a\n  templates: [{name: a, " + fields + "}]\n"
}

func corpusOf(t *testing.T, files map[string]string) (examples []*example, byID map[string]*example) {
	t.Helper()
	source := fstest.MapFS{"examples/README.md": {}, "test/e2e/README.md": {}}
	for name, text := range files {
		source[name] = &fstest.MapFile{Data: []byte(text)}
	}
	examples, _, err := readCorpus(source)
	require.NoError(t, err)
	byID = map[string]*example{}
	for _, e := range examples {
		byID[e.id] = e
	}
	return examples, byID
}

func TestFeaturesAreFoundThroughReferencesAndInGoTests(t *testing.T) {
	_, found := corpusOf(t, map[string]string{
		"examples/lib.yaml": "kind: WorkflowTemplate\nmetadata: {name: lib}\nspec:\n  templates: [{name: d, daemon: true, container: {image: nginx}}]",
		"test/e2e/a_test.go": "package e2e\nvar w = `\n" +
			oneStep("steps: [[{name: s, templateRef: {name: lib, template: d}, withItems: [1, 2, 3]}]]") + "`",
	})
	require.Len(t, found, 1)
	e := found["test/e2e/a_test.go"]
	assert.Empty(t, e.leftOut)
	assert.Equal(t, sets.New(daemons), e.features)
	assert.Equal(t, 3, e.pods)
}

func TestWhatCannotRunIsLeftOutWithItsReason(t *testing.T) {
	for fields, want := range map[string]string{
		"container: {image: golang}": "no stand-in",
		"container: {image: alpine}, inputs: {artifacts: [{name: x, git: {repo: r}}]}": "network",
		"steps: [[{name: s, template: a}]]":                                            "recursive",
		"steps: [[{name: s, template: b}]]":                                            "does not ship",
		"container: 1":                                                                 "malformed",
		"steps: [[{name: s, inline: {container: {image: alpine}}, withSequence: {count: 99}}]]": "too many pods",
	} {
		_, found := corpusOf(t, map[string]string{"examples/a.yaml": oneStep(fields)})
		assert.Contains(t, found["examples/a.yaml"].leftOut, want)
	}
}

func TestOnlySleepsThatEndByThemselvesAreShortened(t *testing.T) {
	for fields, want := range map[string][]string{
		"container: {image: 'argoproj/argosay:v2', args: [sleep, 5m]}":             {"/bin/step", "/argosay", "sleep", "1"},
		"container: {image: alpine, command: [sh, -c, 'sleep 30; exit 1']}":        {"/bin/step", "sh", "-c", "sleep 1; exit 1"},
		"daemon: true, container: {image: alpine, command: [sleep], args: ['99']}": {"/bin/step", "sleep", "99"},
	} {
		examples, _ := corpusOf(t, map[string]string{"examples/a.yaml": oneStep(fields)})
		c := withStandIns(&examples[0].spec).Templates[0].Container
		assert.Equal(t, standInImage, c.Image)
		assert.Equal(t, want, append(c.Command, c.Args...))
	}
}

func TestThePlanHasEveryFeaturedWorkflowAndFollowsTheSeed(t *testing.T) {
	files := map[string]string{"examples/costly.yaml": oneStep("retryStrategy: {}, container: {image: alpine}")}
	for i := range 2 * minCovered {
		files[fmt.Sprintf("examples/%d.yaml", i)] = oneStep("container: {image: alpine}")
	}
	planned := func(seed uint64) (plan, map[string]*example) {
		examples, byID := corpusOf(t, files)
		return fullPlan(examples, seed), byID
	}
	p, found := planned(1)
	assert.GreaterOrEqual(t, len(p.covered), minCovered)
	assert.GreaterOrEqual(t, len(p.perturbed), minPerturbed)
	costly := []*example{found["examples/costly.yaml"]}
	assert.Equal(t, plan{costly, costly}, p.only(regexp.MustCompile("costly")))
	assert.Equal(t, plan{costly, costly}, p.sample(1))

	assert.Equal(t, p, p.share(1, 1))
	half := p.share(0.5, 1)
	assert.InDelta(t, len(p.covered)/2, len(half.covered), 1)
	assert.InDelta(t, len(p.perturbed)/2, len(half.perturbed), 1)
	assert.Subset(t, half.covered, half.perturbed)

	again, _ := planned(1)
	other, _ := planned(2)
	assert.Equal(t, p, again)
	assert.NotEqual(t, p, other)
}
