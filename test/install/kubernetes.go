package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const officialReleases = "https://dl.k8s.io/release"

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"}

func (p *Programs) kubernetes(ctx context.Context) error {
	version := p.KubernetesVersion
	if kubelet, err := exec.LookPath("kubelet"); err == nil && holds(filepath.Dir(kubelet), kubernetesPrograms...) {
		if found, err := output(ctx, kubelet, "--version"); err == nil && found == "Kubernetes v"+version {
			p.Kubernetes = filepath.Dir(kubelet)
			return nil
		}
	}
	home := filepath.Join(p.Cache, "kubernetes-"+version)
	p.Kubernetes = filepath.Join(home, "bin")
	if holds(p.Kubernetes, kubernetesPrograms...) {
		return nil
	}
	progress("installing Kubernetes %s", version)
	if onPath("micromamba") {
		return conda(ctx, home, "kubernetes-server="+version, "kubernetes-client="+version)
	}
	return downloadKubernetes(ctx, officialReleases, version, home)
}

func downloadKubernetes(ctx context.Context, releases, version, home string) error {
	return fill(home, func(dir string) error {
		bin := filepath.Join(dir, "bin")
		if err := os.MkdirAll(bin, 0o755); err != nil {
			return err
		}
		for _, name := range kubernetesPrograms {
			url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", releases, version, runtime.GOARCH, name)
			if err := downloadVerified(ctx, url, filepath.Join(bin, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func downloadVerified(ctx context.Context, url, path string) error {
	var published strings.Builder
	if err := download(ctx, url+".sha256", &published); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if err := download(ctx, url, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	if got, want := hex.EncodeToString(hash.Sum(nil)), strings.TrimSpace(published.String()); got != want {
		return fmt.Errorf("%s has checksum %s, but the published one is %.64q", url, got, want)
	}
	if err := file.Chmod(0o755); err != nil {
		return err
	}
	return file.Close()
}

func download(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("get %s: %w", url, err)
	}
	return nil
}
