package cli

import (
	"cmp"
	"fmt"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/node"
	"rankbind/internal/render"
)

// describedNode loads the node with all that people want to know of it.
func (s *session) describedNode() (*bind.Node, error) {
	machine, err := node.Load(s.Topology)
	if err == nil {
		node.FindDriverless(machine, s.Topology)
		node.Describe(machine, s.Topology)
	}
	return machine, err
}

func (s *session) topo() error {
	machine, err := s.describedNode()
	if err != nil {
		return err
	}
	if s.format == "json" {
		render.JSON(&s.out, node.Saved(machine))
		return nil
	}
	all := gpus.All(machine, s.env)
	s.draw(render.NodePicture(machine, all), func() {
		render.Paragraph(&s.out, "Processor: ", processor(machine))
		if len(all) > 0 {
			s.out.WriteByte('\n')
			render.GPUTable(&s.out, "", all, oddity)
		}
	})
	return nil
}

func processor(machine *bind.Node) string {
	text := cmp.Or(machine.CPUModel, "unknown")
	if machine.Memory > 0 {
		text += fmt.Sprintf(", with %.0f GiB of memory", float64(machine.Memory)/(1<<30))
	}
	return text
}

// oddity says what sets a GPU apart from an ordinary usable one.
func oddity(gpu bind.GPU) string {
	switch {
	case gpu.Unusable != "":
		return "unusable: " + gpu.Unusable
	case gpu.MIG:
		return "MIG is on"
	case gpu.Integrated:
		return "integrated"
	}
	return ""
}
