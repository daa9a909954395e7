package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"skerry/cli/slurm"
	"skerry/node/api"
	"skerry/node/config"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 20 * time.Second
)

type keeper struct {
	nodes, cpus int
	isolated    bool

	dir     string
	daemons []*exec.Cmd
	running sync.WaitGroup
}

func (k *keeper) run(ctx context.Context, argv []string) (err error) {
	signals := catchSignals()
	// The sockets live here, and their paths must be short.
	const longestTemp = 40
	parent := os.TempDir()
	if len(parent) > longestTemp {
		parent = "/tmp"
	}
	k.dir, err = os.MkdirTemp(parent, "skerry-sandbox-")
	if err != nil {
		return err
	}
	defer func() {
		k.stopDaemons()
		if failure := os.RemoveAll(k.dir); failure != nil {
			fmt.Fprintln(os.Stderr, "skerry: cleaning up:", failure)
		}
	}()
	ctx, fail := context.WithTimeoutCause(ctx, startTimeout, errors.New("the sandbox's nodes did not come up"))
	defer fail()
	ctx, died := context.WithCancelCause(ctx)
	defer died(nil)
	if err := k.start(died); err != nil {
		return err
	}
	if err := k.awaitNodes(ctx); err != nil {
		return err
	}
	return attend(k.command("n1", argv), signals)
}

func (k *keeper) path(parts ...string) string {
	return filepath.Join(append([]string{k.dir}, parts...)...)
}

func (k *keeper) command(node string, argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	if k.isolated {
		cmd = onHost(node, argv)
	}
	cmd.Env = append(os.Environ(), "SKERRY_SOCKET="+k.path(node+".sock"))
	return cmd
}

func (k *keeper) start(died context.CancelCauseFunc) error {
	var names []string
	for i := range k.nodes {
		names = append(names, fmt.Sprint("n", i+1))
	}
	addresses, err := freeAddresses(k.nodes)
	if err == nil {
		err = errors.Join(os.Chmod(k.dir, 0o755), k.setEnvironment(), k.writeConfig(addresses))
	}
	if err == nil && k.isolated {
		err = resolveNames(k.path("hosts"), names)
	}
	for i := 0; err == nil && i < k.nodes; i++ {
		err = k.startDaemon(names[i], addresses[i], died)
	}
	return err
}

// setEnvironment puts skerry's commands first, and hides any job that the sandbox itself runs in.
func (k *keeper) setEnvironment() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	err = errors.Join(slurm.Link(k.path("bin"), self, false), os.Symlink(self, k.path("bin", "skerry")))
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SLURM") && name != "SLURM_TIME_FORMAT" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	// Open MPI passes over loopback unless it is told, and the machine may have nothing else.
	for _, name := range []string{"OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_oob_tcp_if_include", "PRTE_MCA_prte_if_include"} {
		if _, set := os.LookupEnv(name); !set {
			err = errors.Join(err, os.Setenv(name, "lo"))
		}
	}
	return errors.Join(err, os.Setenv("PATH", k.path("bin")+":"+os.Getenv("PATH")))
}

func (k *keeper) writeConfig(addresses []string) error {
	text := fmt.Sprintf("cluster = \"sandbox-%s\"\npretend_hardware = true\n", strings.ToLower(rand.Text()[:6]))
	if k.nodes > 1 {
		text += fmt.Sprintf("secret = %q\npeers = %q\n", config.NewSecret(), strings.Join(addresses[:min(3, k.nodes)], ","))
	}
	// The machine's GPUs belong to no one node.
	text += fmt.Sprintf("\n[[nodes]]\ncpus = %d\nmemory = \"%dM\"\ngpus = []\nscratch = %q\n", k.cpus, 2000*k.cpus, k.path("scratch"))
	return errors.Join(os.Mkdir(k.path("scratch"), 0o755), os.WriteFile(k.path("skerry.toml"), []byte(text), 0o600))
}

// freeAddresses picks ports below those that the kernel gives to outgoing connections, which could take one first.
func freeAddresses(count int) (addresses []string, err error) {
	for range 100 * count {
		address := fmt.Sprint("127.0.0.1:", 10_000+mathrand.IntN(20_000))
		err = tryAddress(address)
		if err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
			if len(addresses) == count {
				return addresses, nil
			}
		}
	}
	return nil, fmt.Errorf("finding free ports on loopback: %w", err)
}

func tryAddress(address string) error {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}

func (k *keeper) startDaemon(name, address string, died context.CancelCauseFunc) error {
	log, err := os.Create(k.path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := k.command(name, []string{
		k.path("bin", "skerry"), "serve", "--throwaway", "--config", k.path("skerry.toml"), "--state", k.path(name), "--name", name, "--listen", address,
	})
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr.Setsid = true
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	if err := cmd.Start(); err != nil {
		return err
	}
	k.daemons = append(k.daemons, cmd)
	k.running.Go(func() {
		failure := cmd.Wait()
		said, _ := os.ReadFile(log.Name()) // With no log, the status has to do.
		lines := strings.Split(strings.TrimSpace(string(said)), "\n")
		died(fmt.Errorf("the sandbox's node %s stopped (%w): %s", name, failure, lines[len(lines)-1]))
	})
	return nil
}

func (k *keeper) awaitNodes(ctx context.Context) error {
	client := api.Client{Socket: k.path("n1.sock"), RetryForever: true}
	for {
		view, err := api.Cluster.Do(ctx, client, api.None{})
		if err != nil {
			return err
		}
		if len(view.Nodes) == k.nodes && !slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Silent }) {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (k *keeper) stopDaemons() {
	signal := func(s syscall.Signal) {
		for _, cmd := range k.daemons {
			_ = cmd.Process.Signal(s) // It may have ended already.
		}
	}
	signal(syscall.SIGTERM)
	defer time.AfterFunc(stopTimeout, func() { signal(syscall.SIGKILL) }).Stop()
	k.running.Wait()
}
