package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The images that every cluster has.
const (
	// BusyboxImage has a shell, busybox's commands and /sidecar.
	BusyboxImage = "podsweep.test/busybox:1"
	// SidecarImage has only /sidecar, its entrypoint.
	SidecarImage = "podsweep.test/sidecar:1"
	// ArgoexecImage is Argo's executor.
	ArgoexecImage = "podsweep.test/argoexec:1"
)

// Image describes an image of one layer. It always has /bin, which is its PATH, and /tmp.
type Image struct {
	Name string
	// Files maps a path in the image to the file to copy there, as an executable.
	Files map[string]string
	// Links maps a path in the image to the target of a symbolic link.
	Links      map[string]string
	Entrypoint []string
	User       string
}

// LoadImage builds an image and gives it to the first node's container runtime.
func (c *Cluster) LoadImage(ctx context.Context, image Image) error {
	return image.load(ctx, ContainerdSocket)
}

func (i Image) load(ctx context.Context, socket string) error {
	archive, err := i.archive()
	if err != nil {
		return fmt.Errorf("build image %s: %w", i.Name, err)
	}
	return importImage(ctx, socket, archive)
}

// ImportImage gives the first node's container runtime an archive in Docker's or OCI's format.
func (c *Cluster) ImportImage(ctx context.Context, archive io.Reader) error {
	return importImage(ctx, ContainerdSocket, archive)
}

func importImage(ctx context.Context, socket string, archive io.Reader) error {
	cmd := exec.CommandContext(ctx, "ctr", "--address", socket, "--namespace", "k8s.io", "images", "import", "-")
	cmd.Stdin = archive
	return Run(cmd).Err()
}

func (c *Cluster) loadBaseImages(ctx context.Context, socket string) error {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	applets := Run(exec.CommandContext(ctx, busybox, "--list"))
	if err := applets.Err(); err != nil {
		return err
	}
	links := map[string]string{}
	for _, applet := range strings.Fields(applets.Stdout) {
		links["/bin/"+applet] = "busybox"
	}
	delete(links, "/bin/busybox")
	sidecar, argoexec := filepath.Join(c.Programs.Built, "sidecar"), filepath.Join(c.Programs.Argo, "argoexec")
	for _, image := range []Image{
		{Name: SidecarImage, Files: map[string]string{"/sidecar": sidecar}, Entrypoint: []string{"/sidecar"}},
		{Name: BusyboxImage, Files: map[string]string{"/sidecar": sidecar, "/bin/busybox": busybox}, Links: links},
		{Name: ArgoexecImage, Files: map[string]string{"/bin/argoexec": argoexec}, Entrypoint: []string{"argoexec"}},
	} {
		if err := image.load(ctx, socket); err != nil {
			return err
		}
	}
	return nil
}

type imageConfig struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
	RootFS       struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
	Config struct {
		Env, Entrypoint []string
		User            string
	} `json:"config"`
}

func (i Image) archive() (io.Reader, error) {
	layer, err := i.layer()
	if err != nil {
		return nil, err
	}
	config := imageConfig{Architecture: runtime.GOARCH, OS: "linux"}
	config.RootFS.Type, config.RootFS.DiffIDs = "layers", []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}
	config.Config.Env, config.Config.Entrypoint, config.Config.User = []string{"PATH=/bin"}, i.Entrypoint, i.User
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, i.Name)

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	return &archive, errors.Join(
		addFile(w, "manifest.json", manifest), addFile(w, "config.json", encoded), addFile(w, "layer.tar", layer), w.Close())
}

func (i Image) layer() ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	err := errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}),
	)
	for _, path := range slices.Sorted(maps.Keys(i.Files)) {
		content, readErr := os.ReadFile(i.Files[path])
		err = errors.Join(err, readErr, addFile(w, strings.TrimPrefix(path, "/"), content))
	}
	for path, target := range i.Links {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: strings.TrimPrefix(path, "/"), Linkname: target}))
	}
	err = errors.Join(err, w.Close())
	return layer.Bytes(), err
}

func addFile(w *tar.Writer, name string, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
