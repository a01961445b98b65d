// Prints the Khronos validator's errors and warnings for a file, as JSON.
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[2]));
require("gltf-validator").validateBytes(bytes).then(({ issues }) => {
  console.log(JSON.stringify(issues.messages.filter((message) => message.severity < 2)));
});
