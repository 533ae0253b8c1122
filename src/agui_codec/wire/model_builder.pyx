"""Turns plain dicts into pydantic models, by filling each instance's slots as pydantic would.

It follows the plans of `build_plans.py`, which say what pydantic would take unchanged. A function
here returns `UNPLANNED` at the first value that its plan does not cover. pydantic then builds the
whole model, and so raises every error.

A model is made in three steps. `give` puts each member's value in its field's place. `filled_model`
converts those values, adds the defaults, and makes the `__dict__` from a template that already has
the keys. `new_model` makes the instance and fills the slots of `BaseModel`.

The values come from a dict, or straight from the reader's walk. The second way serves a
continuation, which is a clean delta that only adds text to the latest item, and needs no dict.
"""

cimport cython
from cpython.dict cimport PyDict_Copy
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject
from cpython.set cimport PySet_New

from agui_codec.wire.layouts cimport Layout
from agui_codec.wire.walk cimport set_slot
from kernels.building cimport Template, clear_template, fill_template, make_template
from kernels.inspecting cimport (
    Members,
    PyLong_AsLongLongAndOverflow,
    has_surrogate,
    is_json_pointer,
    is_text,
    release_members,
    take_members,
)
from kernels.slots cimport fill_slot, new_instance, slot_offset

from sys import intern

from agui_codec.schema.event_kinds import KINDS


cdef extern from "Python.h":
    int PyObject_GenericSetDict(object instance, object members, void* context) except -1
    PyObject* item_at "PyTuple_GET_ITEM"(tuple items, Py_ssize_t place)


cdef enum:
    MAX_FIELDS = 16

cdef object UNPLANNED = object()


# These are the members of one dict, each in the place of its field. It owns their references.
cdef struct Given:
    PyObject* values[MAX_FIELDS]


cdef class ModelBuilder:
    """Builds the models of one class or union, exactly as its `TypeAdapter` does."""

    def __cinit__(self, adapter):
        from agui_codec.wire.build_plans import plan_building  # It needs pydantic.

        self._validate = adapter.validator.validate_python
        cdef ValueRule root = ValueRule(plan_building(adapter.core_schema))
        fillers = root.fillers_by_tag if root.tag == "type" else {}
        self._root, self._fillers_by_kind = root, [None] * (max(KINDS.values()) + 1)
        for event_type, kind in KINDS.items():
            self._fillers_by_kind[kind] = fillers.get(event_type)

    cpdef build(self, plain):
        """Returns the model of a dict, or raises pydantic's `ValidationError`."""
        model = converted(<ValueRule>self._root, plain)
        return self._validate(plain) if model is UNPLANNED else model

    cdef int build_continuations_of(self, EventDecoder decoder) except -1:
        """Lets a decoder give a continuation as a model, without making its dict first.

        The decoder does not own this builder, so the caller must keep it alive as long.
        """
        decoder.stream.build_continuation = model_of_layout
        decoder.stream.builder = <PyObject*>self
        return 0


@cython.final
@cython.no_gc_clear
cdef class ValueRule:
    """A `ValuePlan`, in the form that compiled code reads fast."""

    cdef bint takes_anything, takes_none, takes_booleans, takes_text, takes_objects, is_pointer
    cdef long long least, most
    cdef Py_ssize_t least_characters, least_items
    cdef dict constants, fillers_by_tag
    cdef ValueRule items
    cdef ModelFiller filler
    cdef object tag
    # A tag's field has only one constant, which then needs no lookup.
    cdef object first_text, first_constant

    def __cinit__(self, plan):
        self.takes_anything, self.takes_none = plan.takes_anything, plan.takes_none
        self.takes_booleans, self.takes_objects = plan.takes_booleans, plan.takes_objects
        self.takes_text, self.is_pointer = plan.takes_text, plan.is_pointer
        self.least, self.most = plan.integers.start, plan.integers.stop - 1
        self.least_characters, self.least_items = plan.least_characters, plan.least_items
        self.constants, self.tag = interned_keys(plan.constants), plan.tag and intern(plan.tag)
        self.first_text, self.first_constant = next(iter(self.constants.items()), (None, None))
        self.items = plan.items and ValueRule(plan.items)
        self.filler = plan.model and filler_for(plan.model)
        fillers = {tag: filler_for(model) for tag, model in plan.models_by_tag.items()}
        self.fillers_by_tag = interned_keys(fillers)


cdef dict interned_keys(dict members):
    """Interns a dict's keys. So are the readers' names, and a lookup then compares no text."""
    return {intern(key): value for key, value in members.items()}


cdef ModelFiller filler_for(plan):
    """Returns the filler of a class, or None if its `__dict__` cannot be made from a template."""
    cdef ModelFiller filler = ModelFiller(plan) if 0 < len(plan.attributes) <= MAX_FIELDS else None
    return filler if filler is not None and filler.template.dict != NULL else None


@cython.final
@cython.no_gc_clear
cdef class ModelFiller:
    """A `ClassPlan`, in the form that compiled code reads fast."""

    cdef object model_class
    cdef bint keeps_extras
    cdef Py_ssize_t fields_set_offset, extra_offset, private_offset
    cdef Template template
    cdef int field_count
    # These have an item for each field.
    cdef tuple names, keys, rules, defaults
    cdef dict places_by_key
    # Each field with a default has a bit of its own here, and the others have 0.
    cdef unsigned int[MAX_FIELDS] bits
    # For each combination of those bits that has occurred, this has the names of the given fields.
    cdef list given_names

    def __cinit__(self, plan):
        from agui_codec.wire.build_plans import NO_DEFAULT, SLOTS

        cdef PyObject* names[MAX_FIELDS]
        cdef unsigned int next_bit = 1
        cdef int place
        self.model_class, self.keeps_extras = plan.model_class, plan.keeps_extras
        offsets = [slot_offset(getattr(plan.model_class, name)) for name in SLOTS]
        self.fields_set_offset, self.extra_offset, self.private_offset = offsets
        self.field_count = len(plan.attributes)
        self.names = tuple([intern(each.name) for each in plan.attributes])
        self.keys = tuple([intern(each.key) for each in plan.attributes])
        self.rules = tuple([ValueRule(each.values) for each in plan.attributes])
        self.defaults = tuple([each.default for each in plan.attributes])
        self.places_by_key = dict(zip(self.keys, range(self.field_count)))
        for place in range(self.field_count):
            names[place] = <PyObject*>self.names[place]
            if self.defaults[place] is not NO_DEFAULT:
                self.bits[place], next_bit = next_bit, 2 * next_bit
        self.given_names = [None] * next_bit
        make_template(&self.template, names, self.field_count)

    def __dealloc__(self):
        clear_template(&self.template)


cdef inline object converted(ValueRule rule, value):
    """Returns what pydantic would put in the value's place. Like it, this copies containers."""
    if rule.takes_anything:
        return value
    if is_text(<PyObject*>value):
        if rule.takes_text:
            return value if fits_text(rule, value) else UNPLANNED
        if value is rule.first_text:
            return rule.first_constant
        return rule.constants.get(value, UNPLANNED)
    if type(value) is dict:
        return converted_dict(rule, <dict>value)
    if type(value) is int:
        return value if fits_integer(rule, value) else UNPLANNED
    if type(value) is list:
        return converted_list(rule, <list>value)
    if value is None:
        return value if rule.takes_none else UNPLANNED
    return value if rule.takes_booleans and type(value) is bool else UNPLANNED


cdef inline bint fits_text(ValueRule rule, text) except -1:
    if not (rule.is_pointer or rule.least_characters):
        return True
    # pydantic checks a constraint on the UTF-8, which a lone surrogate does not have.
    if len(<str>text) < rule.least_characters or has_surrogate(<PyObject*>text):
        return False
    return not rule.is_pointer or is_json_pointer(<PyObject*>text)


cdef inline bint fits_integer(ValueRule rule, number) noexcept:
    cdef int overflow
    cdef long long value = PyLong_AsLongLongAndOverflow(<PyObject*>number, &overflow)
    return not overflow and rule.least <= value <= rule.most


cdef object converted_list(ValueRule rule, list items):
    if rule.items is None:
        return UNPLANNED
    cdef list copy = []
    for item in items:
        item = converted(rule.items, item)
        if item is UNPLANNED:
            return item
        copy.append(item)
    return copy if len(copy) >= rule.least_items else UNPLANNED


cdef object converted_dict(ValueRule rule, dict members):
    cdef ModelFiller filler = rule.filler
    if rule.takes_objects:
        members = PyDict_Copy(members)
        for key in members:
            if type(key) is not str:
                return UNPLANNED
        return members
    if rule.tag is not None:
        tag = members.get(rule.tag)
        filler = rule.fillers_by_tag.get(tag) if type(tag) is str else None
    return UNPLANNED if filler is None else model_of_dict(filler, members)


cdef object model_of_dict(ModelFiller filler, dict plain):
    cdef Members members
    cdef Given given
    start_giving(&given)
    # Nothing is allocated while the members are borrowed, so no finalizer can change the dict.
    cdef bint is_planned = take_members(&members, <PyObject*>plain)
    cdef PyObject** member = members.items
    while is_planned and member < members.end:
        is_planned = give(&given, filler, member[0], member[1])
        member += 2
    release_members(&members)
    try:
        return filled_model(filler, &given) if is_planned else UNPLANNED
    finally:
        release_given(&given, filler)


cdef object model_of_layout(PyObject* builder, Layout* layout, PyObject** values):
    """Returns the model of the event whose values a walk holds, or None to have its dict made.

    This runs within the reader's walk, where no Python code may run. None does, neither to make a
    model nor to free one.
    """
    cdef ModelFiller filler = (<ModelBuilder>builder)._fillers_by_kind[layout.record.kind]
    cdef Given given
    if filler is None:
        return None
    start_giving(&given)
    try:
        while layout.key_count:
            if not give(&given, filler, layout.key, values[layout.key_count - 1]):
                return None
            layout = layout.parent
        model = filled_model(filler, &given)
        return None if model is UNPLANNED else model
    finally:
        release_given(&given, filler)


cdef inline void start_giving(Given* given) noexcept:
    cdef int place
    for place in range(MAX_FIELDS):
        given.values[place] = NULL


cdef inline bint give(Given* given, ModelFiller filler, PyObject* key, PyObject* value) noexcept:
    """Puts a member's value in its field's place. Returns False if the key is no field's."""
    cdef int place = place_of(filler, key)
    if place < 0:
        return False
    Py_XINCREF(value)
    given.values[place] = value
    return True


cdef inline int place_of(ModelFiller filler, PyObject* key) noexcept:
    cdef int place
    for place in range(filler.field_count):
        if item_at(filler.keys, place) == key:
            return place
    return filler.places_by_key.get(<object>key, -1) if is_text(key) else -1


cdef inline void release_given(Given* given, ModelFiller filler) noexcept:
    cdef int place
    for place in range(filler.field_count):
        Py_XDECREF(given.values[place])


cdef inline object filled_model(ModelFiller filler, Given* given):
    """Converts the given values, adds the defaults, and moves them all into a new model."""
    cdef unsigned int given_bits = 0
    cdef int place
    for place in range(filler.field_count):
        if given.values[place] != NULL:
            given_bits |= filler.bits[place]
            value = converted(<ValueRule>item_at(filler.rules, place), <object>given.values[place])
            if value is UNPLANNED:
                return value
            set_slot(&given.values[place], value)
        elif filler.bits[place]:
            given.values[place] = item_at(filler.defaults, place)
            Py_XINCREF(given.values[place])
        else:
            return UNPLANNED
    return new_model(filler, attributes_from(filler, given), names_with_bits(filler, given_bits))


cdef inline object attributes_from(ModelFiller filler, Given* given):
    """Returns a model's `__dict__`, which takes over the references in `given`."""
    cdef PyObject* made = fill_template(&filler.template, given.values, filler.field_count)
    if made == NULL:
        raise MemoryError
    start_giving(given)
    attributes = <object>made
    Py_XDECREF(made)
    return attributes


cdef inline object names_with_bits(ModelFiller filler, unsigned int bits):
    """Returns the names of the fields that were given, for `model_fields_set`."""
    names = filler.given_names[bits]
    if names is None:
        places = [place for place in range(filler.field_count) if not filler.bits[place] & ~bits]
        names = filler.given_names[bits] = frozenset([filler.names[place] for place in places])
    return names


cdef inline object new_model(ModelFiller filler, attributes, given_names):
    """Makes the instance. It comes last, so that the collector never shows one half filled."""
    fields_set = PySet_New(given_names)
    extras = {} if filler.keeps_extras else None
    model = new_instance(<void*>filler.model_class, 0)
    fill_slot(model, filler.fields_set_offset, fields_set)
    fill_slot(model, filler.extra_offset, extras)
    fill_slot(model, filler.private_offset, None)
    PyObject_GenericSetDict(model, attributes, NULL)
    return model
