package state

import (
	"reflect"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

func sample() *record {
	r := newRecord(snapshot.ID{PID: 5, Start: 1}, true)
	row := bind.Rank{CPUs: bind.Set{0, 1, 32}, GPUs: []bind.GPU{{Device: bind.Device{UUID: "MIG-a\tb\n"}}}}
	r.add((&entry{rank: 0, process: snapshot.ID{PID: 7, Start: 9}, round: 1, history: []string{"a", "b"}, post: "p"}).withRow(row, encode(row)))
	r.add((&entry{rank: 1, post: "p"}).withRow(bind.Rank{CPUs: bind.Set{8}}, ""))
	return r
}

func TestARecordThatIsCutShortKeepsOnlyWholeLines(t *testing.T) {
	text := sample().String()
	for length := range len(text) + 1 {
		r := parseRecord(text[:length])
		if lines := strings.Count(text[:length], "\n"); lines > 0 && (r == nil || r.String() != text[:strings.LastIndexByte(text[:length], '\n')+1]) {
			t.Errorf("%q gave %v", text[:length], r)
		}
	}
}

// fill sets every field, so that one which is added later is tested too.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.String:
		v.SetString("a\tb\n")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(3)
	}
}

func TestSiblingsGetTheWholeRowAndTheWholePost(t *testing.T) {
	var out, again limits.Outcome
	var post limits.Post
	fill(reflect.ValueOf(&out).Elem())
	fill(reflect.ValueOf(&post).Elem())
	r := newRecord(snapshot.ID{}, true)
	r.add((&entry{rank: 0}).withRow(out.Row, encode(out)))
	r.add(&entry{rank: 1, process: snapshot.ID{PID: 7}, post: digest(encode(post)), body: encode(post)})
	r = parseRecord(r.String())

	v := &visit{setup: &limits.Setup{Post: &post}}
	if !v.decode(r.reserved[0], &again) || !reflect.DeepEqual(out, again) {
		t.Errorf("%+v came back as %+v", out, again)
	}
	c := company{peers: make([]limits.Peer, 2), waiting: r.commands}.withPosts(map[string]*limits.Post{})
	if !reflect.DeepEqual(c.peers[1].Post, &post) {
		t.Errorf("%+v came back as %+v", post, c.peers[1].Post)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(sample().String())
	f.Add(strings.Replace(sample().String(), "0-1", "0-4000000000", 1))
	f.Fuzz(func(t *testing.T, text string) {
		r := parseRecord(text)
		if r == nil {
			return
		}
		if again := parseRecord(r.String()); again == nil || again.String() != r.String() {
			t.Errorf("%v came back as %v", r, again)
		}
		for _, e := range r.commands {
			if claim := claimOf([]*entry{e}); len(claim.CPUs) > bind.CPUCeiling.Max {
				t.Errorf("it holds %d CPUs", len(claim.CPUs))
			}
		}
	})
}
