// Usage: node pyodide.js FOLDER_OF_PACKAGES < PYTHON_CODE
import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

// Read first, because Pyodide makes standard input non-blocking.
const code = readFileSync(0, "utf8");
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/packages", process.argv[2]);
pyodide.runPython("import sys; sys.path.append('/packages')");
pyodide.runPython(code);
