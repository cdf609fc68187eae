package ticketd

import (
	"encoding/json"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

type vector struct {
	Sequence struct {
		FakeSequence
		Start, Max int64 `json:",string"`
	}
	Call struct {
		Scope, Date string
		Now         time.Time
	}
	Number                     int64 `json:",string"`
	Text, Date, Period, Reason string
}

// The conformance suite has the rest of the vectors. It cannot set a clock.
func TestFakeGivesTheServersTextsAtAnyTime(t *testing.T) {
	var vectors struct{ Texts, RefusedCalls []vector }
	file, err := os.ReadFile("../../test/vectors/texts.json")
	if err != nil || json.Unmarshal(file, &vectors) != nil || len(vectors.Texts) == 0 {
		t.Fatal("the vectors cannot be read", err)
	}
	for _, v := range append(vectors.Texts, vectors.RefusedCalls...) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(v.Call.Now))
			options := v.Sequence.FakeSequence
			options.Start, options.Max = v.Sequence.Start, v.Sequence.Max
			client := NewFake(map[string]FakeSequence{"s": options})
			got, err := client.Assign(t.Context(), "s", Document{"key", v.Call.Scope, v.Call.Date})
			if Reason(err) == ReasonWrongStrategy {
				var drawn IDText
				drawn, err = client.NextText(t.Context(), "s")
				got = Entry{Number: drawn.ID, Text: drawn.Text}
			}
			if got.Number != v.Number || got.Text != v.Text || got.Date != v.Date || got.Period != v.Period || Reason(err) != v.Reason {
				t.Errorf("%+v gave %+v, %v", v, got, err)
			}
		})
	}
}

// The README of 0.3.0 wrote these without the names of their fields.
var _, _ = Document{"key", "scope", "2026-03-31"}, ScopedID{1, "scope", "2026-01-01"}
