export { openLog } from "../../system/log.js";
export { logLevelSetting } from "../input/settings.js";
