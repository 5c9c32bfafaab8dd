package protocol

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eetune/eetune/plugins/protocol/internal/pb"
)

// fill sets every field that travels as JSON, so that one without a twin is missed on the way.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("json") != "-" {
				fill(v.Field(i))
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"Key": "value"}).Convert(v.Type()))
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(200).Convert(v.Type()))
	}
}

func roundTrip[Here, There any](t *testing.T) {
	t.Helper()
	var sent *Here
	fill(reflect.ValueOf(&sent).Elem())
	there, err := convert[There](sent)
	if err != nil {
		t.Fatal(err)
	}
	back, err := convert[Here](there)
	if err != nil || !reflect.DeepEqual(sent, back) {
		t.Errorf("%T lost fields on the way (%v):\n%s", sent, err, cmp.Diff(sent, back, cmp.Exporter(func(reflect.Type) bool {
			return true
		})))
	}
}

func TestEveryFieldHasItsTwin(t *testing.T) {
	roundTrip[request, pb.Request](t)
	roundTrip[pb.Request, request](t)
	roundTrip[reply, pb.Reply](t)
	roundTrip[pb.Reply, reply](t)
	roundTrip[Description, pb.Description](t)
	roundTrip[pb.Description, Description](t)
}

func TestUnknownHandleRunsNothing(t *testing.T) {
	var l lender
	if out, _ := l.Run(t.Context(), &pb.RunRequest{Handle: "guessed"}); out.GetError() == "" {
		t.Error("an unknown handle ran a script")
	}
}
