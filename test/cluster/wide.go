package cluster

import (
	"context"

	"github.com/podsweep/podsweep/test/install"
)

// MainWide is Main for the wide cluster. That has a second node, and its API server reaches both through Konnectivity.
func MainWide(run func(*Cluster) int) { execute(install.AllWide, run) }

func (c *Cluster) wide() bool { return c.Programs.Wide != install.Wide{} }

// widen needs the first node to be running.
func (c *Cluster) widen(ctx context.Context) error {
	agent, err := c.startAgent(nil, Node, Host)
	if err != nil {
		return err
	}
	c.Second = &Machine{cluster: c}
	if err := c.Second.PowerOn(ctx); err != nil {
		return err
	}
	return c.awaitTunnel(ctx, agent, Node)
}
