// Usage: node pyodide.js FOLDER_OF_PACKAGES < PYTHON_CODE
import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const pyodide = await loadPyodide({ env: { PYTHONPATH: "/packages" } });
pyodide.mountNodeFS("/packages", process.argv[2]);
pyodide.runPython(readFileSync(0, "utf8"));
