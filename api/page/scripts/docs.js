// /docs: Swagger UI, with each operation opening on its file picker.

const FORM = "multipart/form-data";

const spec = await (await fetch("openapi.json")).json();
// Swagger UI and generated clients both take a body's first media type. Clients need that to be
// JSON, so the form is moved up here and not in the document.
for (const { post } of Object.values(spec.paths)) {
  const body = post?.requestBody;
  if (body?.content[FORM]) body.content = { [FORM]: body.content[FORM], ...body.content };
}
// Swagger UI would start a list of files with the text "string", and send it.
spec.components.schemas.CompareUpload.properties.datasets.default = [];
spec.info.description += "\nGenerate clients from [openapi.json](openapi.json).";

// Another media type starts from its own example, and not from the form's fields as JSON.
const freshBodies = { statePlugins: { oas3: { wrapSelectors: { hasUserEditedBody: () => () => false } } } };

SwaggerUIBundle({
  spec,
  dom_id: "#swagger-ui",
  plugins: [freshBodies],
  deepLinking: true,
  showCommonExtensions: true,
  // Otherwise the file picker is greyed out until "Try it out" is pressed.
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  // Colouring a large matrix freezes the tab.
  syntaxHighlight: false,
  // The validator's badge would send the document's address to another host.
  validatorUrl: null,
});
