package lead

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/internal/config"
)

// A new name would let a replica of each release lead at once.
func TestReleasedNamesOfTheLease(t *testing.T) {
	c := config.Default()
	assert.Equal(t, "podsweep-439d1acf1e", Named(Lease{}, c).Name)
	c.Namespaces, c.ExcludeNamespaces, c.Selector = []string{"ml", "data", "ml", "test"}, []string{"test", "dev", "test"}, "team=data"
	c.Argo.InstanceID = ptr.To("blue")
	assert.Equal(t, "podsweep-6acb6c2b4a", Named(Lease{}, c).Name)
	assert.Equal(t, "mine", Named(Lease{Name: "mine"}, c).Name)
}
