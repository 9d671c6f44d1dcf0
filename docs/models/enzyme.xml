<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="enzyme" name="An enzyme in a fed batch" substanceUnits="mmol" extentUnits="mmol" volumeUnits="litre" timeUnits="second">
    <listOfUnitDefinitions>
      <unitDefinition id="mmol">
        <listOfUnits><unit kind="mole" exponent="1" scale="-3" multiplier="1"/></listOfUnits>
      </unitDefinition>
    </listOfUnitDefinitions>
    <listOfCompartments>
      <compartment id="flask" spatialDimensions="3" size="0.5" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="E" name="Enzyme" compartment="flask" initialConcentration="0.01" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="true"/>
      <species id="S" name="Substrate" compartment="flask" initialConcentration="1" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="P" name="Product" compartment="flask" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="kcat" name="Turnover number" value="10" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="convert" name="Michaelis and Menten's law" reversible="false">
        <listOfReactants><speciesReference species="S" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="P" stoichiometry="1" constant="true"/></listOfProducts>
        <listOfModifiers><modifierSpeciesReference species="E"/></listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply><times/><ci>flask</ci><ci>kcat</ci><ci>E</ci><ci>S</ci></apply>
              <apply><plus/><ci>Km</ci><ci>S</ci></apply>
            </apply>
          </math>
          <listOfLocalParameters><localParameter id="Km" value="0.6"/></listOfLocalParameters>
        </kineticLaw>
      </reaction>
    </listOfReactions>
    <listOfEvents>
      <event id="feed" useValuesFromTriggerTime="true">
        <trigger initialValue="true" persistent="true">
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><lt/><ci>S</ci><cn>0.2</cn></apply></math>
        </trigger>
        <listOfEventAssignments>
          <eventAssignment variable="S">
            <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><plus/><ci>S</ci><cn>1</cn></apply></math>
          </eventAssignment>
        </listOfEventAssignments>
      </event>
    </listOfEvents>
  </model>
</sbml>
