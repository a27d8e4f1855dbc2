package main

import "github.com/spf13/cobra"

func newPluginCommand() *cobra.Command { return &cobra.Command{Use: "plugin", Hidden: true} }
