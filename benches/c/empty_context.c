/* The Python module `empty`: a context manager that does nothing, and whose `range` gives itself.
 */
#include <Python.h>

static PyObject *itself(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keys) {
  (void)arguments, (void)count, (void)keys;
  return Py_NewRef(self);
}

static PyObject *nothing(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
  (void)self, (void)arguments, (void)count;
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"range", (PyCFunction)(void (*)(void))itself, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"__enter__", (PyCFunction)(void (*)(void))nothing, METH_FASTCALL, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))nothing, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL}};
static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0, NULL}};
static PyType_Spec type = {"empty.Empty", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "empty", .m_size = -1};

PyMODINIT_FUNC PyInit_empty(void) {
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddObject(module, "Empty", PyType_FromSpec(&type));
  return module;
}
