// The process that rewrite.ts starts and may kill. It takes the state folder.
import { openDatabase } from "../audit/store.js";
import { forbidDebugger } from "../../protocol/no-debugger.js";

forbidDebugger();

const database = openDatabase(`${process.argv[2]}/state.db`);
database.exec("PRAGMA synchronous = NORMAL; PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
database.close();
